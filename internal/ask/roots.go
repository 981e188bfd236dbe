package ask

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// Roots builds the roots/list result for the given folders. It returns nil if there are none.
func Roots(dirs []string) (rawjson.Value, error) {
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
