package commands

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/args"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type answerOptions struct {
	words, roots             []string
	accept, decline, noInput bool
	sampleWith               string
	stdinIsTaken             bool
}

func (o *answerOptions) flags() []cli.Flag {
	return group("Answering a server",
		repeated(&o.words, "answer", "`K=V` fill in a field of a form; takes the forms of ARG"),
		toggle(&o.accept, "accept", "accept forms with their defaults"),
		toggle(&o.decline, "decline", "decline forms"),
		rootFlag(&o.roots),
		text(&o.sampleWith, "sample-with", "`COMMAND` a shell command that answers for a model"),
		toggle(&o.noInput, "no-input", "tell the server that nobody can be asked"),
	)
}

func rootFlag(into *[]string) cli.Flag {
	return repeated(into, "root", "`DIR` offer this folder as a root")
}

// answers is what the user has to say to a server's questions.
type answers struct {
	answerOptions
	streams     *output.Streams
	fields      []args.Arg
	roots       rawjson.Value
	rootsGiven  atomic.Int64 // when, to a legacy server
	interactive bool
	terminal    wait.Lock
}

// An answerer gives those answers during one request, and remembers where they fell short.
type answerer struct {
	*answers

	mu      sync.Mutex
	failure error
}

func (a *app) newAnswerer(o *answerOptions, source *args.Source) (_ *answerer, err error) {
	if o.decline && (o.accept || o.words != nil) {
		return nil, fault.Usage.Errorf("--decline contradicts --accept and --answer")
	}
	given := &answers{answerOptions: *o, streams: a.streams, interactive: !o.stdinIsTaken && a.streams.Interactive(), terminal: wait.NewLock()}
	if given.fields, err = source.Parse(o.words); err != nil {
		return nil, fault.Usage.Errorf("--answer: %w", err)
	}
	given.roots, err = rootsResult(o.roots)
	return &answerer{answers: given}, err
}

func rootsResult(dirs []string) (rawjson.Value, error) {
	var roots []rawjson.Value
	for _, dir := range dirs {
		path, err := filepath.Abs(dir)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, fault.Usage.Errorf("--root: %w", err)
		}
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		roots = append(roots, rawjson.NewObject().WithText("uri", uri.String()).WithText("name", filepath.Base(path)))
	}
	if roots == nil {
		return nil, nil
	}
	return rawjson.NewObject().With("roots", rawjson.ArrayOf(roots...)), nil
}

func (g *answers) capabilities() rawjson.Value {
	capabilities := rawjson.NewObject()
	if !g.noInput {
		capabilities = capabilities.With("elicitation", rawjson.Value(`{"form":{},"url":{}}`))
	}
	if g.roots != nil {
		capabilities = capabilities.With("roots", rawjson.NewObject())
	}
	if g.sampleWith != "" {
		capabilities = capabilities.With("sampling", rawjson.NewObject())
	}
	return capabilities
}

// letRootsSettle waits for a server that has just been given roots. Nothing
// says when it has applied them, and the reference file server takes a moment.
func (g *answers) letRootsSettle(ctx context.Context) {
	if left := 100*time.Millisecond - time.Since(time.Unix(0, g.rootsGiven.Load())); left > 0 {
		_ = wait.For(ctx, left) // the request that follows notices if ctx has ended
	}
}

func (r *answerer) fresh() *answerer { return &answerer{answers: r.answers} }

// fail records a failure, and reports whether there was one before.
func (r *answerer) fail(err error) (again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	again, r.failure = r.failure != nil, cmp.Or(r.failure, err)
	return again
}

func (r *answerer) takeFailure() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err, r.failure = r.failure, nil
	return err
}

func (r *answerer) answer(ctx context.Context, question *jsonrpc.Message) (result rawjson.Value, err error) {
	switch {
	case question.Method == mcp.ListRoots && r.roots != nil:
		if question.ID != nil {
			r.rootsGiven.Store(time.Now().UnixNano())
		}
		return r.roots, nil
	case question.Method == mcp.Sample && r.sampleWith != "":
		result, err = r.sample(ctx, question.Params)
	case question.Method == mcp.Elicit && !r.noInput:
		result, err = r.elicit(ctx, question.Params)
	case question.Method == mcp.Sample:
		err = fault.Input.Errorf("the server needs a model; give one with --sample-with COMMAND")
	case question.Method == mcp.ListRoots && question.ID == nil: // a legacy server can do without
		err = fault.Input.Errorf("the server needs roots; give one with --root DIR")
	default:
		return nil, jsonrpc.MethodNotFound(question.Method)
	}
	if fault.KindOf(err) != fault.Input {
		return result, err
	}
	// The server is told of a form, once, so that it can let go of the call.
	if again := r.fail(err); question.Method == mcp.Elicit && (!again || question.ID != nil) {
		return elicitResult("cancel"), nil
	}
	return nil, jsonrpc.Errorf(jsonrpc.CodeInternal, "the client has no answer to %s", question.Method)
}

// sample runs the user's command. The server's text reaches it only on stdin.
func (g *answers) sample(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	argv := []string{"sh", "-c", g.sampleWith}
	if runtime.GOOS == "windows" {
		argv = []string{"cmd", "/c", g.sampleWith}
	}
	stdout := frame.Buffer{Limit: frame.DefaultLimit}
	stdin := bytes.NewReader(append(bytes.Clone(params.OneLine()), '\n'))
	err := child.Run(ctx, child.Spec{Argv: argv, Stdin: stdin, Stdout: &stdout, Stderr: g.streams})
	reply, tooLarge := stdout.Take()
	switch err = cmp.Or(err, frame.WithHint(tooLarge, flagFor)); {
	case ctx.Err() != nil:
		return nil, err
	case err != nil:
		return nil, fault.Input.Errorf("--sample-with: %w", err)
	}
	result, _ := rawjson.Parse(reply) // anything but a result is text
	if result.Get("content").Kind() != rawjson.Object && result.Get("content").Kind() != rawjson.Array {
		content := rawjson.NewObject().WithText("type", "text").WithText("text", strings.TrimSuffix(string(reply), "\n"))
		result = rawjson.NewObject().With("content", content).WithText("stopReason", "endTurn")
	}
	return result.WithDefault("role", rawjson.Quote("assistant")).WithDefault("model", rawjson.Quote("command")).OneLine(), nil
}
