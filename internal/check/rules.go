// Package check finds the mistakes in a server's messages and schemas that break other MCP clients.
// It can also repair tool definitions before a bridge passes them on. It does no I/O: its callers talk to the server.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// A Severity says how widely a finding breaks clients.
type Severity string

// An Error violates the specification or breaks an official client. A Warning breaks only some hosts.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// The rules' names, which scripts may rely on.
const (
	StrayOutput        = "stray-output"
	Handshake          = "handshake"
	Envelope           = "envelope"
	ResultShape        = "result-shape"
	OutputMismatch     = "output-mismatch"
	Capability         = "capability"
	Pages              = "pages"
	DuplicateName      = "duplicate-name"
	NoAnswer           = "no-answer"
	OAuthMetadata      = "oauth-metadata"
	MissingProgram     = "missing-program"
	SchemaRoot         = "schema-root"
	SchemaRequired     = "schema-required"
	SchemaInvalid      = "schema-invalid"
	OutputUncompilable = "output-uncompilable"
	DanglingRef        = "dangling-ref"
	BooleanSchema      = "boolean-schema"
	ErrorCode          = "error-code"
	IgnoresEOF         = "ignores-eof"
	ForeignOrigin      = "foreign-origin"
	ToolName           = "tool-name"
	TooManyTools       = "too-many-tools"
	RootCombination    = "root-combination"
	PropertyKey        = "property-key"
	ArrayItems         = "array-items"
	NestedBoolean      = "nested-boolean"
)

// A Rule is one kind of finding.
type Rule struct {
	Name     string
	Severity Severity
	Hosts    []string
	// Advice tells the server's author how to fix the problem.
	Advice string
	// find and repair are set only for rules about schemas. find describes what is wrong with a schema, or returns "".
	// repair, which is optional, returns the corrected schema.
	find   func(place) string
	repair func(place) rawjson.Value
}

// Rules returns all rules, in the order in which their repairs are applied.
func Rules() []Rule {
	all, sdk := []string{"any client"}, []string{"the TypeScript SDK"}
	return []Rule{
		{Name: StrayOutput, Severity: Error, Hosts: all, Advice: "write logs to stderr"},
		{Name: Handshake, Severity: Error, Hosts: all, Advice: "answer with a known revision, capabilities, and the server's name and version"},
		{Name: Envelope, Severity: Error, Hosts: sdk, Advice: "send only the members that JSON-RPC 2.0 has"},
		{Name: ResultShape, Severity: Error, Hosts: sdk, Advice: "give each member the type that the specification has for it, and leave out what is null"},
		{Name: OutputMismatch, Severity: Error, Hosts: sdk, Advice: "return structuredContent that matches the outputSchema"},
		{Name: Capability, Severity: Error, Hosts: all, Advice: "declare just the capabilities whose methods work"},
		{Name: Pages, Severity: Error, Hosts: all, Advice: "leave nextCursor out of the last page"},
		{Name: DuplicateName, Severity: Error, Hosts: all, Advice: "list each item once, under a name of its own"},
		{Name: NoAnswer, Severity: Error, Hosts: all, Advice: "answer ping with {}, and an unknown method with the error -32601"},
		{Name: OAuthMetadata, Severity: Error, Hosts: all, Advice: "publish the metadata of RFC 9728 and RFC 8414, with S256"},
		{Name: MissingProgram, Severity: Error, Hosts: all, Advice: "install it, or correct the manifest"},
		{SchemaRoot, Error, sdk, `give it "type": "object"`, findBadRoot, repairRoot},
		{SchemaRequired, Error, sdk, "list the names in an array, beside properties", findBadRequired, without("required")},
		{SchemaInvalid, Error, all, "make it valid JSON Schema", findInvalidKeyword, withoutInvalidKeywords},
		{OutputUncompilable, Error, sdk, "write it so that Ajv compiles it, with patterns in Unicode mode", findUncompilable, withoutUncompilable},
		{DanglingRef, Error, all, "define what it refers to in $defs", findDanglingRef, without("$ref")},
		{BooleanSchema, Error, []string{"the TypeScript SDK", "Claude Code"}, `write {} for true, and {"not": {}} for false`, findBooleanArgument, spellOut},
		{Name: ErrorCode, Severity: Warning, Hosts: []string{"clients that probe for a method"}, Advice: "answer an unknown method with the error -32601"},
		{Name: IgnoresEOF, Severity: Warning, Hosts: []string{"hosts that send no signal"}, Advice: "exit when stdin ends"},
		{Name: ForeignOrigin, Severity: Warning, Hosts: []string{"users with a browser"}, Advice: "answer 403 to an Origin that is not yours, or any web page may call it"},
		{Name: ToolName, Severity: Warning, Hosts: []string{"Claude Desktop", "OpenAI"}, Advice: "use up to 64 of A-Z, a-z, 0-9, _ and -"},
		{Name: TooManyTools, Severity: Warning, Hosts: []string{"Copilot"}, Advice: "offer up to 128, or bridge the server with --on-demand"},
		{RootCombination, Warning, []string{"Anthropic"}, "make it one object, with the properties of all the branches", findRootCombination, mergeBranches},
		{PropertyKey, Warning, []string{"Anthropic"}, "use up to 64 of A-Z, a-z, 0-9, _, . and -", findOddKey, nil},
		{ArrayItems, Warning, []string{"VS Code", "OpenAI", "Gemini"}, `add "items", even if it is just {}`, findArrayWithoutItems, addItems},
		{NestedBoolean, Warning, []string{"Claude Code"}, "write {} for true", findNestedTrue, spellOut},
	}
}

// A Finding is one violation of a rule.
type Finding struct {
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	Item     string   `json:"item"`
	// Path is a JSON Pointer into the item.
	Path    string   `json:"path"`
	Message string   `json:"message"`
	Hosts   []string `json:"hosts"`
}

// Found returns a Finding for the named rule, with a formatted message.
func Found(name, item, path, format string, args ...any) Finding {
	rules := Rules()
	return rules[slices.IndexFunc(rules, func(r Rule) bool { return r.Name == name })].finding(item, path, fmt.Sprintf(format, args...))
}

func (r Rule) finding(item, path, what string) Finding {
	return Finding{r.Severity, r.Name, item, path, what + "; " + r.Advice, r.Hosts}
}

// Text returns the finding as one line: its path, its message, and the hosts that it breaks.
func (f Finding) Text() string {
	return strings.TrimPrefix(f.Path+": ", ": ") + f.Message + " (breaks " + strings.Join(f.Hosts, ", ") + ")"
}

// Sort puts the errors first.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
}
