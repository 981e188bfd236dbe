package child

import (
	"io"
	"os"
	"os/exec"
)

// streams connects a command to readers and writers that are not files. os/exec can do that too, but if a descendant holds a
// pipe open, os/exec can only close the pipe on a timer, which drops any data still in it.
type streams struct {
	input          io.Reader
	stdin          *os.File
	stdout, stderr *copier
	// inherited are the command's ends of the pipes.
	inherited []*os.File
}

// A copier copies a pipe to its end, on a goroutine that sets err before it closes done.
type copier struct {
	pipe *Pipe
	done chan struct{}
	err  error
}

func (s *streams) attach(cmd *exec.Cmd, spec Spec) (err error) {
	if cmd.Stdin, err = s.feed(spec.Stdin); err != nil {
		return err
	}
	if cmd.Stdout, s.stdout, err = s.collect(spec.Stdout); err != nil {
		return err
	}
	if cmd.Stderr = cmd.Stdout; spec.Stderr != spec.Stdout {
		cmd.Stderr, s.stderr, err = s.collect(spec.Stderr)
	}
	return err
}

func (s *streams) feed(input io.Reader) (io.Reader, error) {
	if _, isFile := input.(*os.File); isFile || input == nil {
		return input, nil
	}
	theirs, ours, err := os.Pipe()
	if err == nil {
		s.input, s.stdin, s.inherited = input, ours, append(s.inherited, theirs)
	}
	return theirs, err
}

func (s *streams) collect(output io.Writer) (io.Writer, *copier, error) {
	if _, isFile := output.(*os.File); isFile || output == nil {
		return output, nil, nil
	}
	pipe, theirs, err := NewPipe()
	if err != nil {
		return nil, nil, err
	}
	s.inherited = append(s.inherited, theirs)
	c := &copier{pipe: pipe, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer pipe.Close()
		_, c.err = io.Copy(output, pipe)
	}()
	return theirs, c, nil
}

// begin is called once the command has its ends of the pipes, or has failed to start.
func (s *streams) begin() {
	for _, file := range s.inherited {
		file.Close()
	}
	if s.stdin != nil {
		go func() {
			defer s.stdin.Close()
			_, _ = io.Copy(s.stdin, s.input) // A command need not read its input.
		}()
	}
}

// finish returns once all that was written so far has been copied.
func (s *streams) finish() {
	if s.stdin != nil {
		s.stdin.Close()
	}
	for _, c := range []*copier{s.stdout, s.stderr} {
		if c != nil {
			c.pipe.End()
			<-c.done
		}
	}
}

// err returns why stdout could not be copied. It is valid after finish.
func (s *streams) err() error {
	if s.stdout == nil {
		return nil
	}
	return s.stdout.err
}
