package commands

import "context"

// untilStdoutCloses does nothing on Windows, where a closed pipe shows at the next write.
func (a *app) untilStdoutCloses(ctx context.Context) context.Context { return ctx }
