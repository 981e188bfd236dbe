package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func TestDecide(t *testing.T) {
	tool := func(definition string, names ...string) Subject {
		return Subject{Kind: Tool, Names: names, Definition: rawjson.Value(definition).Or(nil)}
	}
	resource := func(uris ...string) Subject { return Subject{Kind: Resource, Names: uris} }
	secrets, public := Rule{DenyResources: []string{"file:///secret/*", "db://users"}}, Rule{AllowResources: []string{"file:///public/*"}}
	caller := *Rule{AllowTools: []string{"find"}, AllowPrompts: []string{"pitch"}, DenyResources: []string{"x://no"}}.ForCaller(false)
	for name, test := range map[string]struct {
		rule    Rule
		subject Subject
		want    Verdict
	}{
		"no rule":                     {Rule{}, tool("", " odd\n"), Allowed},
		"an empty allowlist":          {Rule{AllowTools: []string{}}, tool("", "a"), Denied},
		"allow by the offered name":   {Rule{AllowTools: []string{"m__g?t*"}}, tool("", "m__get/a", "get/a"), Allowed},
		"no allow by the own name":    {Rule{AllowTools: []string{"get"}}, tool("", "m__get", "get"), Denied},
		"deny by any name, any case":  {Rule{DenyTools: []string{"WIPE"}}, tool("", "a__b__wipe", "b__wipe", "wipe"), Denied},
		"deny wins":                   {Rule{AllowTools: []string{"*"}, DenyTools: []string{"a"}}, tool("", "a"), Denied},
		"a name with a space":         {Rule{DenyTools: []string{"wipe"}}, tool("", "wipe "), Denied},
		"no name":                     {Rule{DenyTools: []string{"wipe"}}, tool(""), Denied},
		"marked read-only":            {Rule{ReadOnly: true}, tool(`{"annotations":{"readOnlyHint":true}}`, "a"), Allowed},
		"not marked":                  {Rule{ReadOnly: true}, tool(`{}`, "a"), NotReadOnly},
		"not listed":                  {Rule{ReadOnly: true}, tool("", "a"), Denied},
		"app-only":                    {Rule{HideAppOnly: true}, tool(`{"_meta":{"ui":{"visibility":["app"]}}}`, "a"), AppOnly},
		"for both":                    {Rule{HideAppOnly: true}, tool(`{"_meta":{"ui":{"visibility":["app","model"]}}}`, "a"), Allowed},
		"tool rules spare resources":  {Rule{AllowTools: []string{"a"}, ReadOnly: true}, resource("x://y"), Allowed},
		"another resource":            {secrets, resource("file:///secrets.txt"), Allowed},
		"an escaped URI":              {secrets, resource("file:///%73ecret/a%"), Denied},
		"more slashes":                {secrets, resource(`FILE://localhost//secret\a`), Denied},
		"a query":                     {secrets, resource("db://users/?all"), Denied},
		"a member's own URI":          {secrets, resource("mcpq://m/db://users", "db://users"), Denied},
		"within the allowlist":        {public, resource("mcpq://m/file:///public/a..b", "file:///public/a..b"), Allowed},
		"out of the allowlist":        {public, resource("file:///public/%2e%2E/secret"), Denied},
		"a caller's unnamed resource": {caller, resource("x://y"), Unlinked},
		"a caller's link":             {caller, Subject{Kind: Resource, Names: []string{"x://y"}, IsLinked: true}, Allowed},
		"a link that is denied":       {caller, Subject{Kind: Resource, Names: []string{"x://no"}, IsLinked: true}, Denied},
		"a caller's named prompt":     {caller, Subject{Kind: Prompt, Names: []string{"pitch"}}, Allowed},
		"a caller's event":            {caller, Subject{Kind: Event, Names: []string{"e"}}, Denied},
	} {
		if got := (Rules{new(Rule), &test.rule}).Decide(test.subject); got != test.want {
			t.Errorf("%s: got verdict %d, want %d", name, got, test.want)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`{"allowTools":[],"denyPrompts":"a","readOnly":true}`:   `{"allowTools":[],"denyPrompts":["a"],"readOnly":true}`,
		`{"allowResources":["geo:1,2"],"allowHttp":1,"ping":1}`: `{"allowResources":["geo:1,2"]}`,
		`{"allowedTools":["a"]}`:                                `{}`,
		`{"readonly":true}`:                                     `did you mean "readOnly"`,
		`{"read_only":true}`:                                    `did you mean "readOnly"`,
		`{"denyTool":["a"]}`:                                    `did you mean "denyTools"`,
		`{"denied-resources":["a"]}`:                            `did you mean "denyResources"`,
		`{"deny":["a"]}`:                                        `did you mean "denyTools"`,
		`{"denyServers":["a"]}`:                                 `a rule has`,
		`{"pins":"a"}`:                                          `did you mean "pin"`,
		`{"readOnly":"true"}`:                                   `true or false`,
		`{"readOnly":null}`:                                     `is null`,
		`{"denyTools":["a"],"denyTools":[]}`:                    `twice`,
		`{"denyTools":[1]}`:                                     `array of strings`,
		`{"denyTools":["a,b"]}`:                                 `as a separate value`,
		`{"denyTools":["a "]}`:                                  `with a space`,
	} {
		rule, err := Parse(rawjson.Value(text), "allowedTools")
		if got := fmt.Sprint(err); err == nil && string(rawjson.Of(rule)) != want || err != nil && !strings.Contains(got, want) {
			t.Errorf("%s: got %s, %v; want %s", text, rawjson.Of(rule), err, want)
		}
	}
}

func TestEveryFieldThatAFileCanHaveHasItsKey(t *testing.T) {
	var tags []string
	for field := range reflect.TypeFor[Rule]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "-" {
			tags = append(tags, key)
		}
	}
	if slices.Sort(tags); !slices.Equal(tags, slices.Sorted(slices.Values(Keys()))) {
		t.Errorf("the fields are %q, and the keys %q", tags, Keys())
	}
}

func TestChangesNamesOnlyTheListsThatDiffer(t *testing.T) {
	before := Rule{DenyTools: []string{"a"}}.AsRules()
	for want, after := range map[string]Rule{
		"":                        {DenyTools: []string{"a"}},
		"tools":                   {DenyTools: []string{"a"}, ReadOnly: true},
		"prompts":                 {DenyTools: []string{"a"}, AllowPrompts: []string{}},
		"tools prompts resources": {AllowServers: []string{"m"}},
	} {
		got := strings.NewReplacer("notifications/", "", "/list_changed", "").Replace(strings.Join(before.Changes(after.AsRules()), " "))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestServersIsWhatAllTheRulesAllow(t *testing.T) {
	a, ab, c := &Rule{AllowServers: []string{"a"}}, &Rule{AllowServers: []string{"a", "b"}}, &Rule{AllowServers: []string{"c"}}
	got := fmt.Sprintf("%#v %#v %#v", Rules{{}}.Servers(), Rules{ab, {}, a}.Servers(), Rules{a, c, ab}.Servers())
	if want := `[]string(nil) []string{"a"} []string{}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
