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

// freeName returns an unused file name, adding a number to wanted if necessary, and records it in taken. isServers says that
// the server chose the name.
func (p *Printer) freeName(wanted string, taken map[string]bool, isServers bool) string {
	name, extension := wanted, path.Ext(wanted)
	for n := 2; taken[strings.ToLower(name)] || isServers && p.isProtected(name) || p.isInUse(name); n++ {
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(wanted, extension), n, extension)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func (p *Printer) isInUse(name string) bool {
	return p.InUse != nil && p.InUse(filepath.Join(p.Path, name))
}

// isProtected reports whether an existing file must not be replaced by one that the server named. Anything but a regular file
// is protected, because a symlink may lead out of the folder. So is every file in the current folder, which holds the user's
// own work.
func (p *Printer) isProtected(name string) bool {
	info, err := os.Lstat(filepath.Join(p.Path, name))
	if err != nil {
		return false
	}
	here, err := os.Lstat(name)
	return !info.Mode().IsRegular() || err == nil && os.SameFile(info, here)
}

// resourceName returns the file name for a linked resource. It uses the link's name, unless that is empty or only the end of
// the URI has an extension.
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

// SafeFileName turns text from a server into a file name that every system accepts, that is not hidden, and that cannot be
// mistaken for a flag.
func SafeFileName(text string) string {
	const longest = 60 // Even at four bytes a character, this leaves room for a number and an extension.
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
