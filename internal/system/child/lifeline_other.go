//go:build unix && !linux

package child

// Only Linux lets a pipe choose its signal. Elsewhere, a child of a killed
// mcpq sees no more than the end of its input.
type lifelines struct{}

func (lifelines) tie(int) bool { return false }
func (lifelines) keepTo([]int) {}
