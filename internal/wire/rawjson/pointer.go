package rawjson

import (
	"net/url"
	"strings"
)

// PointerSteps returns the names and indexes in a reference such as #/$defs/a, if that is a JSON Pointer within its own document.
func PointerSteps(ref string) (steps []string, isPointer bool) {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil, false
	}
	steps = strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return steps, true
}
