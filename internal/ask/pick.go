package ask

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/system/terminal"
	"mcpq/output"
)

// maxShown is how many choices are on the screen at once.
const maxShown = 10

// A Choice is one item in the list that Pick shows.
type Choice struct{ Name, About string }

// Pick shows a list that narrows as the user types, and returns the name that is chosen.
func (d *Dialog) Pick(what string, choices []Choice) (string, error) {
	var typed []rune
	for at := 0; ; {
		found := narrowed(choices, string(typed))
		at = (at + len(found)) % max(len(found), 1)
		d.drawList(what+": "+string(typed), found, at)
		switch key, err := d.keys.Key(); {
		case err != nil:
			d.draw("\r\x1b[J")
			return "", err
		case key == terminal.Enter && len(found) > 0:
			d.draw("\r\x1b[J")
			d.say(what + ": " + found[at].Name)
			return found[at].Name, nil
		case key == terminal.Up:
			at--
		case key == terminal.Down:
			at++
		case key == terminal.Backspace:
			typed, at = typed[:max(len(typed)-1, 0)], 0
		case key == terminal.ClearLine:
			typed, at = nil, 0
		case unicode.IsGraphic(rune(key)):
			typed, at = append(typed, rune(key)), 0
		}
	}
}

// narrowed returns the choices that contain every typed word, with the best matches by name first.
func narrowed(choices []Choice, typed string) []Choice {
	typed = strings.ToLower(strings.TrimSpace(typed))
	hasAll := func(text string) bool {
		return !slices.ContainsFunc(strings.Fields(typed), func(word string) bool { return !strings.Contains(text, word) })
	}
	var ranks [4][]Choice
	for _, c := range choices {
		name := strings.ToLower(c.Name)
		fits := []bool{name == typed, strings.HasPrefix(name, typed), hasAll(name), hasAll(name + " " + strings.ToLower(c.About))}
		if rank := slices.Index(fits, true); rank >= 0 {
			ranks[rank] = append(ranks[rank], c)
		}
	}
	return slices.Concat(ranks[:]...)
}

// drawList leaves the cursor at the end of the prompt, above the list.
func (d *Dialog) drawList(prompt string, found []Choice, at int) {
	room := max(min(maxShown, d.height-1), 1)
	first := max(at-room+1, 0)
	shown := found[first:min(first+room, len(found))]
	var list strings.Builder
	for i, c := range shown {
		mark := "  "
		if first+i == at {
			mark = "> "
		}
		list.WriteString("\r\n" + mark + output.Fit(strings.TrimSuffix(c.Name+" - "+c.About, " - "), d.width-len(mark)))
	}
	list.WriteString("\r\n" + output.Fit(fmt.Sprintf("(%d found; type to narrow, arrows to move, Enter to choose)", len(found)), d.width))
	d.draw(fmt.Sprintf("\r\x1b[J%s\x1b[%dA\r%s ", list.String(), len(shown)+1, output.Fit(prompt, d.width-1)))
}
