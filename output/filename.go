package output

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// This file names the files of -o DIR/.

// fileNames returns a different name for each block.
func (p *Printer) fileNames(prefix string, blocks []block) []string {
	names, taken := make([]string, len(blocks)), map[string]bool{}
	if p.series != nil {
		taken = p.series.names
	}
	for i, b := range blocks {
		if b.link == nil {
			names[i] = p.freeName(fmt.Sprintf("%s%0*d%s", prefix, len(fmt.Sprint(len(blocks))), i+1, b.extension()), taken, false)
		}
	}
	for i, b := range blocks {
		if b.link != nil {
			names[i] = p.freeName(b.resourceName(), taken, true)
		}
	}
	return names
}

// freeName adds a number to a name that is taken, and takes the name that it returns.
func (p *Printer) freeName(wanted string, taken map[string]bool, isServers bool) string {
	name, extension := wanted, path.Ext(wanted)
	for n := 2; taken[strings.ToLower(name)] || isServers && p.isProtected(name); n++ {
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(wanted, extension), n, extension)
	}
	taken[strings.ToLower(name)] = true
	return name
}

// isProtected reports what a name of the server's choice must not replace: anything but a regular file, since a link
// may lead out of the folder, and any file in the current folder, where the user's own work is.
func (p *Printer) isProtected(name string) bool {
	info, err := os.Lstat(filepath.Join(p.Path, name))
	if err != nil {
		return false
	}
	here, err := os.Lstat(name)
	return !info.Mode().IsRegular() || err == nil && os.SameFile(info, here)
}

// resourceName returns the link's name if that has an extension, and otherwise the end of the URI if that has one.
func (b block) resourceName() string {
	uri := cmp.Or(b.raw.Get("uri").Text(), b.link.Get("uri").Text())
	name, end := b.link.Get("name").Text(), uri
	if parsed, err := url.Parse(uri); err == nil {
		end = cmp.Or(strings.Trim(parsed.Path, "/"), parsed.Opaque, parsed.Host)
	}
	if !hasExtension(name) && hasExtension(end) || name == "" {
		name = end
	}
	if name = SafeFileName(name[strings.LastIndexAny(name, `/\`)+1:]); !hasExtension(name) {
		name += b.extension()
	}
	return name
}

func hasExtension(name string) bool {
	const longest = 10
	extension := path.Ext(name)
	return len(extension) <= longest && strings.ContainsFunc(extension, unicode.IsLetter) && !strings.Contains(extension, " ")
}

// SafeFileName makes a server's text a name that every system accepts, that is not hidden, and that no command takes for a flag.
func SafeFileName(text string) string {
	const longest = 60 // So many characters of four bytes leave room for a number and an extension.
	name := []rune(strings.Trim(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune(" ._-+,", r) {
			return r
		}
		return '_'
	}, text), " .-"))
	if len(name) > longest {
		name = slices.Concat(name[:longest*3/4], name[len(name)-longest/4:])
	}
	stem, _, _ := strings.Cut(strings.ToUpper(string(name)), ".")
	windowsDevices := []string{"CON", "PRN", "AUX", "NUL", "COM", "LPT"}
	if stem == "" || slices.Contains(windowsDevices, strings.TrimRight(stem, "0123456789 ")) {
		return "_" + string(name)
	}
	return string(name)
}
