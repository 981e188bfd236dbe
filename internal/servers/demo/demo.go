// Package demo is the built-in server on which a new user can try every command. It defines only the demo's content, which package local serves.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/base/wait"
	"mcpq/internal/servers/local"
	"mcpq/internal/wire/rawjson"
)

const about = "mcpq is curl and jq for the Model Context Protocol.\nThis text comes from its built-in demo server.\n"

// New returns the demo, which the caller must Close.
func New(version string) *local.Server { return local.NewServer(catalog(version)) }

func catalog(version string) *local.Catalog {
	return &local.Catalog{
		Name: "mcpq-demo", Version: version,
		Instructions: "A small server for trying mcpq. Start with: mcpq list demo",
		Tools:        tools(),
		Resources: []local.Resource{{
			URI:   "demo://about",
			About: local.About{Name: "about", Description: "What this server is", MIMEType: "text/plain"},
			Read:  func(context.Context) ([]byte, error) { return []byte(about), nil },
		}},
		Templates: []local.Template{greeting()},
		Prompts:   []local.Prompt{review()},
	}
}

func tools() []local.Tool {
	tool := func(name, description, properties string, run func(context.Context, rawjson.Value, local.Reporter) (rawjson.Value, error)) local.Tool {
		return local.Tool{
			Name: name, Description: description, Run: run,
			InputSchema: rawjson.Value(`{"type":"object",` + properties + `,"additionalProperties":false}`).Compact(),
			Annotations: rawjson.Value(`{"readOnlyHint":true}`),
		}
	}
	return []local.Tool{
		tool("echo", "Return a message unchanged", `"properties":{
			"message":{"type":"string","description":"The text to return"}},"required":["message"]`, echo),
		tool("add", "Add two integers of any size", `"properties":{
			"a":{"type":"integer"},"b":{"type":"integer"}},"required":["a","b"]`, add),
		tool("stats", "Count the lines, words and characters of a text", `"properties":{
			"text":{"type":"string"}},"required":["text"]`, stats),
		tool("image", "Draw a gradient as a PNG", `"properties":{
			"color":{"type":"string","enum":["red","green","blue"],"default":"blue"},
			"size":{"type":"integer","minimum":1,"maximum":1024,"default":64,"description":"Width and height in pixels"}}`, draw),
		tool("count", "Count slowly, reporting progress", `"properties":{
			"to":{"type":"integer","minimum":1,"maximum":100000,"default":10},
			"delay":{"type":"number","minimum":0,"maximum":3600,"default":0.1,"description":"Seconds for each step"}}`, count),
		tool("fail", "Report a failure", `"properties":{
			"message":{"type":"string","default":"this tool always fails"}}`, fail),
	}
}

func echo(_ context.Context, arguments rawjson.Value, _ local.Reporter) (rawjson.Value, error) {
	return local.Result(local.Text("").With("text", arguments.Get("message"))), nil
}

func fail(_ context.Context, arguments rawjson.Value, _ local.Reporter) (rawjson.Value, error) {
	return local.Failure("%s", arguments.Get("message").Text()), nil
}

func add(_ context.Context, arguments rawjson.Value, _ local.Reporter) (rawjson.Value, error) {
	sum := new(big.Int)
	for _, name := range []string{"a", "b"} {
		term, ok := new(big.Int).SetString(string(arguments.Get(name)), 10)
		if !ok {
			return local.Failure("write %s in plain digits", name), nil
		}
		sum.Add(sum, term)
	}
	return local.Result(local.Text(sum.String())).With("structuredContent", rawjson.NewObject().With("sum", sum.Append(nil, 10))), nil
}

func stats(_ context.Context, arguments rawjson.Value, _ local.Reporter) (rawjson.Value, error) {
	text := arguments.Get("text").Text()
	return local.Structured(rawjson.Of(struct {
		Lines      int `json:"lines"`
		Words      int `json:"words"`
		Characters int `json:"characters"`
	}{strings.Count(text, "\n"), len(strings.Fields(text)), utf8.RuneCountInString(text)})), nil
}

func draw(_ context.Context, arguments rawjson.Value, _ local.Reporter) (rawjson.Value, error) {
	size := int(arguments.Get("size").Float())
	channel := map[string]int{"red": 0, "green": 1, "blue": 2}[arguments.Get("color").Text()]
	picture := image.NewRGBA(image.Rect(0, 0, size, size))
	for i := range size * size {
		x, y := i%size, i/size
		var rgb [3]uint8
		rgb[channel] = uint8(255 * (x + y + 1) / (2 * size))
		picture.SetRGBA(x, y, color.RGBA{R: rgb[0], G: rgb[1], B: rgb[2], A: 255})
	}
	var encoded bytes.Buffer
	err := png.Encode(&encoded, picture)
	return local.Result(local.Media("", "image/png", encoded.Bytes())), err
}

func count(ctx context.Context, arguments rawjson.Value, report local.Reporter) (rawjson.Value, error) {
	to := int(arguments.Get("to").Float())
	for step := 1; step <= to; step++ {
		if err := wait.For(ctx, time.Duration(arguments.Get("delay").Float()*float64(time.Second))); err != nil {
			return nil, err
		}
		report(step, to, fmt.Sprintf("step %d", step))
	}
	return local.Result(local.Text(fmt.Sprintf("counted to %d", to))), nil
}

func greeting() local.Template {
	const pattern = "demo://greeting/{name}"
	return local.Template{
		URITemplate: pattern, Pattern: uritemplate.MustNew(pattern),
		About:     local.About{Name: "greeting", Description: "A greeting for anyone", MIMEType: "text/plain"},
		Arguments: []local.Argument{{Name: "name", Required: true}},
		Read: func(_ context.Context, arguments rawjson.Value) ([]byte, error) {
			return fmt.Appendf(nil, "Hello, %s!\n", arguments.Get("name").Text()), nil
		},
	}
}

func review() local.Prompt {
	return local.Prompt{
		Name: "review", Description: "Ask for a review of some code",
		Arguments: []local.Argument{
			{Name: "code", Description: "The code to review", Required: true},
			{Name: "focus", Description: "What to look at", Choices: []string{"bugs", "clarity", "speed"}, Default: "bugs"},
		},
		Get: func(_ context.Context, arguments rawjson.Value) (rawjson.Value, error) {
			return local.UserMessage(fmt.Sprintf("Review this code for %s:\n%s", arguments.Get("focus").Text(), arguments.Get("code").Text())), nil
		},
	}
}
