package child

// End does nothing on Windows, where no process outlives its job to hold the other end.
func (p *Pipe) End() {}

func (p *Pipe) Read(into []byte) (int, error) { return p.file.Read(into) }
