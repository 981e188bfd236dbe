package commands

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// maxShown is the size of the largest result that show reads.
const maxShown = 1 << 30

func showCommand(e *env) *cli.Command {
	var o outputOptions
	return &cli.Command{
		Usage: "print a saved result", ArgsUsage: "FILE",
		UsageText: `mcpq call demo add a=1 b=2 --json -o result.json
mcpq show result.json -q data.sum`,
		Description: `Prints a result that was saved by --max-output or written with --json, in the same way as "mcpq call". ` +
			"No server is contacted.\n\n" +
			"FILE may hold several results, such as the pages from --paginate. Use - for stdin.",
		Flags:  slices.Concat(o.flags(), o.tableFlags(), o.assertFlags(), o.limitFlags()),
		Action: action(e, &o, runShow),
	}
}

func runShow(ctx context.Context, e *env, o *outputOptions, words []string) (err error) {
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	in := new(invocation)
	if in.printer, err = o.printer(e); err != nil {
		return err
	}
	if in.assertions, err = output.CompileAssertions(o.assertions, &o.scope); err != nil {
		return err
	}
	name, file := "stdin", e.streams.In
	if words[0] != "-" {
		if file, err = os.Open(words[0]); err != nil {
			return fault.Usage.Wrap(err)
		}
		defer file.Close()
		name = words[0]
	}
	results := newResultReader(name, file)
	show := func(ctx context.Context, result rawjson.Value) error {
		return in.show(ctx, result, in.printer.AnyResult)
	}
	first, err := wait.Do(ctx, results.next)
	switch {
	case err != nil:
		return err
	case !results.decoder.More():
		return show(ctx, first)
	}
	return in.printer.Pages(ctx, func(yield func(rawjson.Value, error) bool) {
		for result := first; yield(result, err) && err == nil && results.decoder.More(); {
			result, err = wait.Do(ctx, results.next)
		}
	}, show)
}

// A resultReader reads JSON values, in any layout.
type resultReader struct {
	name    string
	room    io.LimitedReader
	decoder *json.Decoder
}

func newResultReader(name string, in io.Reader) *resultReader {
	r := &resultReader{name: name, room: io.LimitedReader{R: textfile.NewReader(in)}}
	r.decoder = json.NewDecoder(&r.room)
	return r
}

func (r *resultReader) next() (result rawjson.Value, _ error) {
	r.room.N = maxShown
	switch err := r.decoder.Decode(&result); {
	case r.room.N == 0:
		return nil, fault.Usage.Wrap(textfile.TooLarge("a result in "+r.name, maxShown))
	case errors.Is(err, io.EOF):
		return nil, fault.Usage.Errorf("%s is empty", r.name)
	case err != nil:
		return nil, fault.Usage.Errorf("%s is not a result in JSON (%w); save one with --json", r.name, err)
	default:
		return result, nil
	}
}
