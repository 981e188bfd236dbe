package child

import "os"

// Pipe is this process's end of a command's output. One goroutine reads it, and
// any may call End and Close.
type Pipe struct {
	file *os.File
	// afterEnd counts the bytes that were read since End.
	afterEnd int
}

// NewPipe returns a Pipe and its write end. The caller gives the write end to the command, and closes it once the command has started.
func NewPipe() (*Pipe, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	return &Pipe{file: ours}, theirs, nil
}

// Close closes the pipe and discards any unread data.
func (p *Pipe) Close() { p.file.Close() }
