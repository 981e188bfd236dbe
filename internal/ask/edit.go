package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/child"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// Edit opens a JSON object in the user's editor, and returns the edited object once it passes check.
// If the user gives up, the temporary file is kept so that their work is not lost, and the error names it.
func (t *Terminal) Edit(ctx context.Context, object rawjson.Value, check func(rawjson.Value) error) (rawjson.Value, error) {
	_, unsaved, err := t.EditText(ctx, append(object.Indented(), '\n'), func(text []byte) (err error) {
		if object, err = readEdited(textfile.Decode(text), check); errors.Is(err, errEmptied) {
			return nil
		}
		return err
	})
	switch {
	case unsaved != "":
		return nil, fault.Usage.Errorf("%w\nnothing was called; continue with --edit --args @%s", err, output.ShellWord(unsaved))
	case err == nil && object == nil:
		return nil, errEmptied
	default:
		return object, err
	}
}

// EditText opens a temporary copy of a text in the user's editor, repeatedly, until the text passes check.
// If the user gives up or the editor fails, the copy is kept and its path is returned as unsaved.
func (t *Terminal) EditText(ctx context.Context, text []byte, check func([]byte) error) (_ []byte, unsaved string, _ error) {
	file, err := os.CreateTemp("", "mcpq-*.json")
	if err != nil {
		return nil, "", err
	}
	path := file.Name()
	_, err = file.Write(text)
	if err = cmp.Or(err, file.Close()); err != nil {
		return nil, "", errors.Join(err, os.Remove(path))
	}
	for again := true; again; again = t.offerAnotherEdit(ctx, err) {
		if err = t.runEditor(ctx, path); err != nil {
			break
		}
		if text, err = textfile.ReadExactly(path); err == nil {
			err = check(text)
		}
		if err == nil {
			_ = os.Remove(path) // The system eventually removes a leftover temporary file.
			return text, "", nil
		}
	}
	return nil, path, err
}

var errEmptied = fault.Usage.Wrap(errors.New("the file was left empty, so nothing was called"))

func readEdited(text []byte, check func(rawjson.Value) error) (rawjson.Value, error) {
	if textfile.IsBlank(text) {
		return nil, errEmptied
	}
	object, err := textfile.JSON(text)
	switch {
	case err != nil:
		return nil, err
	case object.Kind() != rawjson.Object || !utf8.Valid(text):
		return nil, errors.New("expected a JSON object, in UTF-8")
	default:
		return object.Compact(), check(object)
	}
}

func (t *Terminal) offerAnotherEdit(ctx context.Context, problem error) bool {
	if !t.streams.Interactive() {
		return false
	}
	t.streams.Say("mcpq: " + problem.Error())
	yes, _ := t.Agrees(ctx, "Edit again?") // If the prompt fails, the caller reports the original problem.
	return yes
}

// runEditor runs the editor in mcpq's own process group, so that the editor can read from the terminal.
func (t *Terminal) runEditor(ctx context.Context, path string) error {
	usual := "vi"
	if runtime.GOOS == "windows" {
		usual = "notepad"
	}
	argv := child.WithWord(cmp.Or(strings.TrimSpace(cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"))), usual), path)
	t.streams.ClearStatus()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.streams.In, t.streams.Err, t.streams.Err // Stdout is reserved for the result.
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor failed (%w); set EDITOR to another", err)
	}
	return nil
}
