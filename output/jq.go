package output

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// prelude defines the jq functions text and data, which work on a result or on an output line of batch or watch. It also
// defines keys_unsorted as the sorted keys: gojq yields an object's values in sorted key order, and a header made from the keys
// must match them.
const prelude = `
def _mcpq_result: if type == "object" and has("result") and (has("line") or has("method")) then .result else . end;
def keys_unsorted: keys;
def debug(message): (message | debug | empty), .;
def _mcpq_own: .content[]? | select(.type == "text");
def _mcpq_join(blocks): [blocks | .text | strings] | join("\n");
def text: _mcpq_result | _mcpq_join(
  (.content[]? | select(.type == "text"), (select(._meta["` + mcp.MetaLink + `"]?) | .resource)),
  .contents[]?, (.messages[]?.content | arrays[], objects));
def data: _mcpq_result
  | if .structuredContent != null then .structuredContent
    elif isempty(_mcpq_own) then text | _mcpq_parse
    else _mcpq_join(_mcpq_own) | _mcpq_parse end;
.`

// Filter is a compiled jq program. It runs on one input at a time.
type Filter struct {
	flag, source string
	code         *gojq.Code
	scope        *Scope
	// iterates is set for a program with a step such as .items[], which has an output for each item.
	iterates bool

	running sync.Mutex
	// order records the input's key order during the current run. It is nil if the run does not preserve key order.
	order *keyOrder
}

// CompileFilter compiles the program that was given to a flag.
func CompileFilter(flag, source string, scope *Scope) (*Filter, error) {
	filter, err := compile(source, scope)
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", flag, err)
	}
	filter.flag = flag
	return filter, nil
}

func compile(source string, scope *Scope) (*Filter, error) {
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	definitions, err := gojq.Parse(prelude)
	if err != nil {
		return nil, err
	}
	query.FuncDefs = append(definitions.FuncDefs, query.FuncDefs...)
	filter := &Filter{source: source, scope: scope, iterates: iterates(query)}
	names, _ := scope.variables()
	filter.code, err = gojq.Compile(query, gojq.WithVariables(names), gojq.WithEnvironLoader(os.Environ),
		gojq.WithFunction("_mcpq_parse", 0, 0, filter.parseText),
		gojq.WithFunction("debug", 0, 0, scope.debug), gojq.WithFunction("stderr", 0, 0, scope.stderr))
	return filter, err
}

func iterates(query *gojq.Query) bool {
	if query.Op == gojq.OpPipe {
		return iterates(query.Left) || iterates(query.Right)
	}
	return query.Term != nil && slices.ContainsFunc(query.Term.SuffixList, func(s *gojq.Suffix) bool { return s.Iter })
}

// Outputs returns up to limit outputs of the program. Object keys keep their order.
func (f *Filter) Outputs(ctx context.Context, input rawjson.Value, limit int) (outputs []rawjson.Value, _ error) {
	err := f.run(ctx, input, true, func(value rawjson.Value) error {
		if outputs = append(outputs, value); len(outputs) == limit {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return outputs, nil
	}
	return outputs, err
}

// Holds reports whether the program has outputs, none of them false or null.
func (f *Filter) Holds(ctx context.Context, input rawjson.Value) (holds bool, _ error) {
	err := f.run(ctx, input, false, func(value rawjson.Value) error {
		if holds = isTrue(value); !holds {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return false, nil
	}
	return holds, err
}

func (f *Filter) parseText(input any, _ []any) any {
	text, _ := input.(string)
	value, err := rawjson.Parse([]byte(text))
	if err != nil {
		return fmt.Errorf("data: there is no structuredContent, and the text is %w", err)
	}
	decoded, err := f.decode(value)
	if err != nil {
		return err
	}
	return decoded
}

// decode converts JSON for gojq.
func (f *Filter) decode(value rawjson.Value) (any, error) {
	return decodeValue(value.Decoder(), f.order)
}

// run calls yield with each output of the filter. Object keys keep the input's order if inOrder is set, and are sorted otherwise.
func (f *Filter) run(ctx context.Context, input rawjson.Value, inOrder bool, yield func(rawjson.Value) error) error {
	f.running.Lock()
	defer f.running.Unlock()
	if f.order = nil; inOrder {
		f.order = newKeyOrder()
	}
	_, variables := f.scope.variables()
	var decoded []any
	for _, value := range append([]rawjson.Value{input}, variables...) {
		one, err := f.decode(value)
		if err != nil {
			return FilterError{f.flag, err}
		}
		decoded = append(decoded, one)
	}
	outputs := f.code.RunWithContext(ctx, decoded[0], decoded[1:]...)
	for value, more := outputs.Next(); more; value, more = outputs.Next() {
		if err, failed := value.(error); failed {
			return f.explain(ctx, err, input)
		}
		if err := yield(appendValue(nil, value, f.order)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Filter) explain(ctx context.Context, err error, input rawjson.Value) error {
	if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	data := input.Get("result").Or(input).Get("structuredContent")
	if slices.Equal(data.Names(), []string{"result"}) && strings.Contains(f.source, "data") && !strings.Contains(f.source, "result") {
		err = fmt.Errorf(`%w; the server has wrapped its value as {"result": ...}, so write data.result in place of data`, err)
	}
	return FilterError{f.flag, err}
}

// FilterError is a filter's failure on one input.
type FilterError struct {
	flag string
	err  error
}

func (e FilterError) Error() string { return e.flag + ": " + e.err.Error() }

// Kind implements fault.Classified.
func (FilterError) Kind() fault.Kind { return fault.Output }
