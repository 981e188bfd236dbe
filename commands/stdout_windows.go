package commands

import "context"

// untilStdoutCloses does nothing on Windows, where a closed pipe shows at the next write.
func untilStdoutCloses(ctx context.Context, _ *env) context.Context { return ctx }
