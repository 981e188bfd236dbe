package output

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/itchyny/gojq"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// prelude defines text and data, on a result or on a line of batch or watch. It also defines keys_unsorted,
// which must be sorted too: gojq gives an object's values in the order of its sorted keys, and a header has to match them.
const prelude = `
def _mcpq_result: if type == "object" and has("result") and (has("line") or has("method")) then .result else . end;
def keys_unsorted: keys;
def text: _mcpq_result
  | [(.content[]? | select(.type == "text")), .contents[]?, (.messages[]?.content | arrays[], objects) | .text | strings]
  | join("\n");
def data: _mcpq_result | if .structuredContent != null then .structuredContent else text | _mcpq_parse end;
.`

// Filter is a compiled jq program. It runs on one input at a time.
type Filter struct {
	code   *gojq.Code
	values []any

	running sync.Mutex
	// order is that of the run under way, if it is wanted.
	order *keyOrder
}

// CompileFilter compiles a program, with variables given as name=value.
func CompileFilter(source string, variables []string) (*Filter, error) {
	filter, err := compile(source, variables)
	if err != nil {
		return nil, fault.Usage.Errorf("--jq: %w", err)
	}
	return filter, nil
}

func compile(source string, variables []string) (*Filter, error) {
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	definitions, err := gojq.Parse(prelude)
	if err != nil {
		return nil, err
	}
	query.FuncDefs = append(definitions.FuncDefs, query.FuncDefs...)

	filter := new(Filter)
	var names []string
	for _, variable := range variables {
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			return nil, fault.Usage.Errorf("--jq-arg %q is not name=value", variable)
		}
		names, filter.values = append(names, "$"+name), append(filter.values, value)
	}
	filter.code, err = gojq.Compile(query, gojq.WithVariables(names), gojq.WithEnvironLoader(os.Environ),
		gojq.WithFunction("_mcpq_parse", 0, 0, filter.parseText))
	return filter, err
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

// decode keeps numbers as literals, which gojq passes on digit for digit.
func (f *Filter) decode(value rawjson.Value) (decoded any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if decoder.UseNumber(); f.order != nil {
		return f.order.decode(decoder)
	}
	err = decoder.Decode(&decoded)
	return decoded, err
}

// run yields each of the filter's outputs, whose keys are sorted unless they are to be inOrder.
func (f *Filter) run(ctx context.Context, input rawjson.Value, inOrder bool, yield func(rawjson.Value) error) error {
	f.running.Lock()
	defer f.running.Unlock()
	if f.order = nil; inOrder {
		f.order = newKeyOrder()
	}
	decoded, err := f.decode(input)
	if err != nil {
		return FilterError{err}
	}
	outputs := f.code.RunWithContext(ctx, decoded, f.values...)
	for value, more := outputs.Next(); more; value, more = outputs.Next() {
		if err, failed := value.(error); failed {
			return filterError(ctx, err)
		}
		var encoded []byte
		if inOrder {
			encoded = f.order.appendJSON(nil, value)
		} else {
			encoded, _ = gojq.Marshal(value) // It never fails.
		}
		if err := yield(encoded); err != nil {
			return err
		}
	}
	return nil
}

func filterError(ctx context.Context, err error) error {
	if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return FilterError{err}
}

// FilterError is a filter's failure on one input.
type FilterError struct{ err error }

func (e FilterError) Error() string { return "--jq: " + e.err.Error() }

// Kind implements fault.Classified.
func (FilterError) Kind() fault.Kind { return fault.Output }
