package output

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
)

func isFolder(path string) bool { return path != "" && os.IsPathSeparator(path[len(path)-1]) }

// folder writes each block to its own file, named with prefix and the block's position. A block that came from following a link
// is named after its resource instead. No file appears until all have been written.
func (p *Printer) folder(prefix string, blocks []block) error {
	p.ClearStatus()
	var files []*outfile.File
	for i, name := range p.fileNames(prefix, blocks) {
		file, err := p.stage(name, blocks[i])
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

// saveInFolder writes a result's blocks to the folder at Path. If Check fails or the folder cannot be written, it prints the
// result on stdout as JSON.
func (p *Printer) saveInFolder(result rawjson.Value, blocks []block) (err error) {
	prefix := ""
	if p.series != nil {
		prefix = p.series.prefix
	}
	if !p.passesCheck() {
		p.Notef("%s is left as it was, and the result is on stdout", p.Path)
	} else if err = p.folder(prefix, blocks); fault.KindOf(err) == fault.Output {
		err = fmt.Errorf("%w; the result is on stdout", err)
	} else {
		return err
	}
	out := p.Stdout()
	out.json(result, false)
	out.string("\n")
	return cmp.Or(err, WriteError(out.Flush()))
}

// SaveBlocks writes the blocks of a result to the folder at Path. The file names begin with prefix, so that many results can share the folder.
func (p *Printer) SaveBlocks(prefix string, result rawjson.Value) error {
	return p.folder(prefix, slices.Concat(blocksOf(result.Get("content"), contentBlock), blocksOf(result.Get("contents"), resourceBlock)))
}

// NonText returns a short description of each block in a tool's result that is not text.
func NonText(result rawjson.Value) (names []string) {
	for _, b := range blocksOf(result.Get("content"), contentBlock) {
		if !b.isText() {
			names = append(names, b.String())
		}
	}
	return names
}

func (p *Printer) stage(name string, b block) (*outfile.File, error) {
	_, file, err := p.create(name)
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

// extension returns the block's file extension. It does not use the system's MIME table, so that names are the same on every machine.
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
