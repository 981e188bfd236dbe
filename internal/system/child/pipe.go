package child

import "os"

// Pipe is this process's end of a command's output. One goroutine reads it, and
// any may call End and Close.
type Pipe struct {
	file *os.File
	// afterEnd counts the bytes that were read since End.
	afterEnd int
}

// NewPipe also returns the end to give to the command, which the caller closes once that has started.
func NewPipe() (*Pipe, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	return &Pipe{file: ours}, theirs, nil
}

// Close gives the pipe up, with whatever is still in it.
func (p *Pipe) Close() { p.file.Close() }
