package output

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mcpq/internal/system/outfile"
)

func isFolder(path string) bool { return path != "" && os.IsPathSeparator(path[len(path)-1]) }

// isDescriptor reports a path such as /dev/stdout, which stands for a file that is already open.
func isDescriptor(path string) bool {
	return strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

func inFolder(folder, name string) (string, error) {
	return filepath.Join(folder, name), os.MkdirAll(folder, 0o777)
}

// folder writes each block to a file that is named by its position, never by
// the server. No file appears until all are written.
func (p *Printer) folder(blocks []block) error {
	p.ClearStatus()
	var files []*outfile.File
	for i, b := range blocks {
		file, err := stage(p.Path, fmt.Sprintf("%0*d%s", len(fmt.Sprint(len(blocks))), i+1, b.extension()), b)
		if err != nil {
			return WriteError(err)
		}
		defer file.Discard()
		files = append(files, file)
	}
	for _, file := range files {
		if err := file.Commit(); err != nil {
			return WriteError(err)
		}
	}
	return nil
}

func stage(folder, name string, b block) (*outfile.File, error) {
	path, err := inFolder(folder, name)
	if err != nil {
		return nil, err
	}
	file, err := outfile.Create(path, 0o666)
	if err != nil {
		return nil, err
	}
	out := &Sink{Writer: bufio.NewWriter(file)}
	if err := cmp.Or(b.write(out), out.Flush(), file.Finish()); err != nil {
		file.Discard()
		return nil, err
	}
	return file, nil
}

// extension does not ask the system, so that names are the same on every machine.
func (b block) extension() string {
	mediaType, _, _ := strings.Cut(strings.ToLower(b.mediaType), ";")
	known := map[string]string{
		"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
		"audio/wav": ".wav", "audio/x-wav": ".wav", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "audio/flac": ".flac",
		"application/json": ".json", "application/pdf": ".pdf", "application/zip": ".zip", "application/gzip": ".gz",
		"text/markdown": ".md", "text/csv": ".csv", "text/html": ".html",
	}
	switch {
	case b.text == nil && b.blob == nil:
		return ".json"
	case known[mediaType] != "":
		return known[mediaType]
	case b.text != nil:
		return ".txt"
	default:
		return ".bin"
	}
}
