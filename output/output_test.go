package output_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
	"mcpq/test/rig"
)

// capture returns what write sends to stdout and to stderr.
func capture(t *testing.T, write func(*output.Streams)) (stdout, stderr string) {
	t.Helper()
	out, errs := rig.Must(os.CreateTemp(t.TempDir(), ""))(t), rig.Must(os.CreateTemp(t.TempDir(), ""))(t)
	defer out.Close()
	defer errs.Close()
	write(&output.Streams{Out: out, Err: errs})
	return string(rig.Must(os.ReadFile(out.Name()))(t)), string(rig.Must(os.ReadFile(errs.Name()))(t))
}

func TestToolResult(t *testing.T) {
	const image = `{"type":"image","mimeType":"image/png","data":"/wA="}`
	text := func(s string) string { return `{"type":"text","text":` + s + `}` }
	for name, c := range map[string]struct {
		result, filter   string
		json, exitStatus bool
		stdout           string
		exit             int
	}{
		"text blocks":               {result: `{"content":[` + text(`"a\u001b"`) + `,` + text(`"b\n"`) + `]}`, stdout: "a\x1b\nb\n"},
		"structured content alone":  {result: `{"structuredContent":{"z":1.10,"a":1}}`, stdout: `{"z":1.10,"a":1}` + "\n"},
		"one binary block":          {result: `{"content":[` + image + `]}`, stdout: "\xff\x00"},
		"text beside a binary":      {result: `{"content":[` + image + `,` + text(`"a"`) + `]}`, stdout: "a\n"},
		"a failure":                 {result: `{"isError":true,"content":[` + text(`"no"`) + `]}`, exit: 1},
		"content that is no array":  {result: `{"content":"a"}`, exit: 3},
		"JSON is exact":             {result: `{"z":1e400,"a":"\u00e9"}`, json: true, stdout: `{"z":1e400,"a":"\u00e9"}` + "\n"},
		"a filter keeps digits":     {result: `{"content":[` + text(`"{\"n\":9007199254740993}"`) + `]}`, filter: "data.n", stdout: "9007199254740993\n"},
		"a filter keeps bytes":      {result: `{"content":[` + text("\"Jos\xe9\\n\"") + `,` + text("\"\xff\"") + `]}`, filter: "text", stdout: "Jos\xe9\n\n\xff\n"},
		"also in keys and in data":  {result: `{"content":[` + text("\"{\\\"\xe9\\\":[true,null,\\\"\xff\\\"],\\\"\xe8\\\":{}}\"") + `]}`, filter: "data", stdout: "{\"\xe8\":{},\"\xe9\":[true,null,\"\xff\"]}\n"},
		"a filter's string is raw":  {result: `{"a":"x y"}`, filter: ".a", stdout: "x y\n"},
		"unless JSON is asked for":  {result: `{"a":"x y"}`, filter: ".a", json: true, stdout: "\"x y\"\n"},
		"a filter that fails":       {result: `{"a":1}`, filter: ".a[]", exit: 8},
		"the last output's verdict": {result: `{}`, filter: "true, null", exitStatus: true, stdout: "true\nnull\n", exit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			exit := 0
			stdout, _ := capture(t, func(streams *output.Streams) {
				p := &output.Printer{Streams: streams, JSON: c.json, ExitStatus: c.exitStatus}
				if c.filter != "" {
					p.Filter = rig.Must(output.CompileFilter("--jq", c.filter, new(output.Scope)))(t)
				}
				if err := p.ToolResult(t.Context(), rawjson.Value(c.result)); err != nil {
					exit = fault.KindOf(err).ExitCode()
				}
			})
			if stdout != c.stdout || exit != c.exit {
				t.Errorf("got %q and exit %d, want %q and %d", stdout, exit, c.stdout, c.exit)
			}
		})
	}
}

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	for _, filter := range []string{`"old"`, `"new", error`} {
		p := &output.Printer{Streams: new(output.Streams), Path: path, Filter: rig.Must(output.CompileFilter("--jq", filter, new(output.Scope)))(t)}
		err := p.Value(t.Context(), rawjson.NewObject())
		if got := string(rig.Must(os.ReadFile(path))(t)); got != "old\n" || (err == nil) != (filter == `"old"`) {
			t.Errorf("after %s, the file has %q and the error is %v", filter, got, err)
		}
	}
}

func TestATableInAPipeKeepsARowToALine(t *testing.T) {
	stdout, _ := capture(t, func(streams *output.Streams) {
		if err := (&output.Printer{Streams: streams}).Table([]string{"A", "B"}, [][]string{{"a\tb", "c\nd"}}); err != nil {
			t.Error(err)
		}
	})
	if want := `a\tb` + "\t" + `c\nd` + "\n"; stdout != want {
		t.Errorf("got %q, want %q", stdout, want)
	}
}

func TestStderrMasksSecretsAndHeedsQuiet(t *testing.T) {
	refusal := fmt.Errorf("wrapped: %w", jsonrpc.Errorf(7, "bad hunter2").WithData(rawjson.Value(`["hunter2"]`)))
	_, stderr := capture(t, func(s *output.Streams) {
		s.Secrets.Add("hunter2")
		s.Warn("saw hunter2")
		s.Quiet = true
		s.Warn("unseen")
		s.Fail(output.Silent{Err: errors.New("unseen")}, false)
		s.Fail(refusal, true)
	})
	want := "mcpq: warning: saw [redacted]\n" + `{"error":{"kind":"rpc","message":"bad [redacted]","code":7,"data":["[redacted]"]}}` + "\n"
	if stderr != want {
		t.Errorf("got %s\nwant %s", stderr, want)
	}
}

func TestShellWords(t *testing.T) {
	if got, want := output.ShellWords("a=b", "", "$(id)", "it's"), `a=b '' '$(id)' 'it'\''s'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
