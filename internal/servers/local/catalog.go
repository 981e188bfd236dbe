// Package local is the in-process MCP server behind the demo and script: manifests. It implements the protocol
// for a Catalog that those packages supply. It speaks only the modern era; a bridge translates for legacy hosts.
package local

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/skill"
	"mcpq/internal/wire/rawjson"
)

// Catalog is what a server offers. It is not modified once it is being served.
type Catalog struct {
	Name, Version, Instructions string

	Tools     []Tool
	Resources []Resource
	Templates []Template
	Prompts   []Prompt
	skills    []*skill.Folder

	// Asks lets tools, resources and prompts ask their caller questions, with suspend.Ask.
	Asks bool

	MaxTasks     int
	TaskLifetime time.Duration

	// inputs caches the compiled input schema of each tool that has been called, by tool name.
	inputs sync.Map
}

// Tool is a tool of a Catalog. Its JSON encoding is the definition that clients see.
type Tool struct {
	Name         string        `json:"name"`
	Title        string        `json:"title,omitzero"`
	Description  string        `json:"description,omitzero"`
	InputSchema  rawjson.Value `json:"inputSchema"`
	OutputSchema rawjson.Value `json:"outputSchema,omitzero"`
	Annotations  rawjson.Value `json:"annotations,omitzero"`

	// Task is mcp.TaskOptional, mcp.TaskRequired, or empty.
	Task string `json:"-"`
	// AskFirst delays turning the call into a task until its first question is answered.
	AskFirst bool `json:"-"`
	// Run gets valid arguments, with defaults filled in. It returns a result,
	// which may report a failure, or an error if the tool could not be run.
	Run func(ctx context.Context, arguments rawjson.Value, report Reporter) (rawjson.Value, error) `json:"-"`
}

// Reporter receives a tool's progress. It must not be called concurrently. A total of 0 means that the total is unknown.
type Reporter func(done, total int, message string)

// Resource is a resource with a fixed URI.
type Resource struct {
	URI string `json:"uri"`
	About

	Read func(context.Context) ([]byte, error) `json:"-"`
}

// Template is a family of resources whose URIs match a URI template.
type Template struct {
	URITemplate string `json:"uriTemplate"`
	About

	Pattern   *uritemplate.Template                                              `json:"-"`
	Arguments []Argument                                                         `json:"-"`
	Read      func(ctx context.Context, arguments rawjson.Value) ([]byte, error) `json:"-"`
}

// About describes a resource or a template.
type About struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	MIMEType    string `json:"mimeType,omitzero"`
}

// Prompt is a prompt of a Catalog. Its JSON encoding is the definition that clients see.
type Prompt struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitzero"`
	Arguments   []Argument `json:"arguments,omitempty"`

	// Get returns the array of messages.
	Get func(ctx context.Context, arguments rawjson.Value) (rawjson.Value, error) `json:"-"`
}

// Argument is an argument of a prompt or a template.
type Argument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Required    bool   `json:"required,omitzero"`

	Choices []string `json:"-"`
	Default string   `json:"-"`
}

// Result returns a tool's result with these content blocks.
func Result(blocks ...rawjson.Value) rawjson.Value {
	return rawjson.NewObject().With("content", rawjson.ArrayOf(blocks...))
}

// Structured returns a tool result with structured content, and the same JSON as text for older clients.
func Structured(value rawjson.Value) rawjson.Value {
	return Result(Text(string(value))).With("structuredContent", value)
}

// Failure returns the result of a tool that failed.
func Failure(format string, args ...any) rawjson.Value {
	return Result(Text(fmt.Sprintf(format, args...))).With("isError", rawjson.Bool(true))
}

// Text returns a text block.
func Text(text string) rawjson.Value {
	return rawjson.NewObject().WithText("type", "text").WithText("text", text)
}

// Media returns an image or audio block for those media types, and otherwise an embedded resource with the given URI.
func Media(uri, mediaType string, data []byte) rawjson.Value {
	kind, _, _ := strings.Cut(mediaType, "/")
	if kind != "image" && kind != "audio" {
		return rawjson.NewObject().WithText("type", "resource").With("resource", contents(uri, mediaType, data))
	}
	return rawjson.NewObject().WithText("type", kind).WithText("mimeType", mediaType).
		WithText("data", base64.StdEncoding.EncodeToString(data))
}

// UserMessage returns the messages of a prompt that is one piece of text.
func UserMessage(text string) rawjson.Value {
	return rawjson.ArrayOf(rawjson.NewObject().WithText("role", "user").With("content", Text(text)))
}

func contents(uri, mediaType string, data []byte) rawjson.Value {
	object := rawjson.NewObject().WithText("uri", uri)
	if mediaType != "" {
		object = object.WithText("mimeType", mediaType)
	}
	if isTextual(mediaType) && utf8.Valid(data) {
		return object.With("text", rawjson.Quote(data))
	}
	return object.WithText("blob", base64.StdEncoding.EncodeToString(data))
}

func isTextual(mediaType string) bool {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return mediaType == "" || strings.HasPrefix(mediaType, "text/") ||
		strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml") || strings.HasSuffix(mediaType, "yaml")
}
