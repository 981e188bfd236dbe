package script

import (
	"errors"
	"fmt"
	"slices"

	"mcpq/internal/base/suggest"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// wordSpecs are the words of a command as the manifest gives them. Each conditional is flattened into words that carry its condition.
type wordSpecs []wordSpec

type wordSpec struct{ text, condition string }

func (wordSpecs) Shape() string {
	return `an array of strings, and of conditionals such as {"if": "all", "then": ["-a"]}`
}

func (w *wordSpecs) UnmarshalJSON(text []byte) error {
	var elements []rawjson.Value
	if err := rawjson.Value(text).Decode(&elements); err != nil || elements == nil {
		return err
	}
	*w = wordSpecs{}
	for _, element := range elements {
		if element.Kind() != rawjson.Object {
			var word string
			if err := element.Decode(&word); err != nil {
				return err
			}
			*w = append(*w, wordSpec{text: word})
			continue
		}
		var conditional struct {
			If   string   `json:"if"`
			Then []string `json:"then"`
		}
		if err := textfile.DecodeFields(element, &conditional); err != nil || conditional.If == "" || len(conditional.Then) == 0 {
			return errors.New("not a conditional")
		}
		for _, word := range conditional.Then {
			*w = append(*w, wordSpec{word, conditional.If})
		}
	}
	return nil
}

func (w wordSpecs) texts() []string {
	texts := make([]string, len(w))
	for i, word := range w {
		texts[i] = word.text
	}
	return texts
}

// A word is one parsed word of a command line, ready to be filled in.
type word struct {
	pattern
	// condition, if set, names an argument. The word is left out if that argument is missing or false.
	condition string
	// endsOptions is set for a "--" that the program will treat as the end of its options.
	endsOptions bool
}

func (w word) isWanted(arguments rawjson.Value) bool {
	if w.condition == "" {
		return true
	}
	value := arguments.Get(w.condition)
	return value.Present() && string(value) != "false"
}

// parse returns the words that follow the program.
func (w wordSpecs) parse(names []string) ([]word, error) {
	words, code := make([]word, len(w)), codeWords(w.texts())
	// Directly after the code of sh -c, "--" is only $0 and does not end options. In that case a later "--" is not
	// trusted either, since what the code does with it is unknown.
	dashesCount := code == nil || slices.Index(w.texts(), "--") > slices.Max(code)+1
	for i, spec := range w {
		if spec.condition != "" && !slices.Contains(names, spec.condition) {
			return nil, fmt.Errorf(`"if": %q is not a declared argument%s`, spec.condition, suggest.Hint(spec.condition, names))
		}
		p, err := parsePattern(spec.text, names)
		if err != nil {
			return nil, err
		}
		words[i] = word{p, spec.condition, spec.text == "--" && dashesCount}
	}
	if err := w.refuseCode(words); err != nil {
		return nil, err
	}
	return words[1:], nil
}

// refuseCode rejects a command whose program or inline code has a placeholder or depends on a condition. It
// checks the command line both with all of its conditional words and with none.
func (w wordSpecs) refuseCode(words []word) error {
	var always []int
	var plain []string
	for i, spec := range w {
		if spec.condition == "" {
			always, plain = append(always, i), append(plain, spec.text)
		}
	}
	code := append(codeWords(w.texts()), 0)
	for _, i := range codeWords(plain) {
		code = append(code, always[i])
	}
	for _, i := range code {
		if words[i].names() != nil {
			return fmt.Errorf(`%q would run an argument as code; pass it as a word of its own, as "$1" is to sh -c`, w[i].text)
		}
		if words[i].condition != "" {
			return fmt.Errorf(`%q is the program or its code, and cannot depend on "if"`, w[i].text)
		}
	}
	return nil
}
