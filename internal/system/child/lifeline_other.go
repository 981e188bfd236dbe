//go:build unix && !linux

package child

// lifelines do nothing here, because only Linux lets a pipe choose its signal. If mcpq is killed, its children only see EOF on stdin.
type lifelines struct{}

func (lifelines) tie(int) bool { return false }
func (lifelines) keepTo([]int) {}
