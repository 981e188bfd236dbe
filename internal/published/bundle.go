package published

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/store/config"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// This file checks and unpacks a bundle, which is a zip file with a manifest.json.

const (
	zipMagic = "PK\x03\x04"

	maxBundle   = 1 << 30
	maxUnpacked = 2 << 30
	maxFiles    = 100_000
)

// A Bundle is a validated .mcpb archive that is ready to be unpacked into Folder.
type Bundle struct {
	Folder  string
	archive *zip.Reader
	// programs are the files to make executable, since the system that packed the archive may not have recorded file modes.
	programs []string
}

// fromBundle reads a bundle into a temporary copy, so that it cannot change between validation and unpacking. wantedSHA256 may be empty.
func (r *Reader) fromBundle(origin string, in io.Reader, wantedSHA256 string) (s config.Settings, err error) {
	copied, err := os.CreateTemp("", "mcpq-*.mcpb")
	if err != nil {
		return s, err
	}
	r.closers = append(r.closers, func() {
		copied.Close()
		_ = os.Remove(copied.Name()) // The system eventually removes a leftover temporary file.
	})
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(copied, hash), io.LimitReader(in, maxBundle+1))
	digest := hex.EncodeToString(hash.Sum(nil))
	switch {
	case err != nil:
		return s, fault.KindOf(err).Errorf("cannot read %s: %w", origin, err)
	case size > maxBundle:
		return s, textfile.TooLarge(origin, maxBundle)
	case wantedSHA256 != "" && !strings.EqualFold(digest, wantedSHA256):
		return s, fault.Protocol.Errorf("%s has the SHA-256 %s, and its server.json declares %s; it is not added", origin, digest, Visible(wantedSHA256))
	}
	r.Bundle = new(Bundle)
	if r.Bundle.archive, err = zip.NewReader(copied, size); err != nil {
		return s, fmt.Errorf("%s is damaged: %w", origin, err)
	}
	document, err := r.Bundle.check()
	if err != nil {
		return s, fmt.Errorf("%s is refused: %w", origin, err)
	}
	if r.Bundle.Folder, err = r.BundleFolder(digest); err != nil {
		return s, err
	}
	return r.fromManifest(origin, document, r.Bundle.Folder)
}

func pathOf(f *zip.File) string { return path.Clean(strings.ReplaceAll(f.Name, `\`, "/")) }

// check validates the archive's paths, file types and size, and returns its manifest.
// The declared sizes can be trusted, because package zip fails when a file is longer than declared.
func (b *Bundle) check() (rawjson.Value, error) {
	if len(b.archive.File) > maxFiles {
		return nil, fmt.Errorf("it has more than %d files", maxFiles)
	}
	var total uint64
	var found *zip.File
	for _, f := range b.archive.File {
		switch total += min(f.UncompressedSize64, maxUnpacked+1); {
		case !filepath.IsLocal(pathOf(f)):
			return nil, fmt.Errorf("its file %q would be outside its folder", f.Name)
		case !f.Mode().IsRegular() && !f.Mode().IsDir():
			return nil, fmt.Errorf("%q in it is a link or a device", f.Name)
		case total > maxUnpacked:
			return nil, fmt.Errorf("it is larger than %s when unpacked", units.FormatSize(maxUnpacked))
		case pathOf(f) == "manifest.json":
			found = f
		}
	}
	if found == nil {
		return nil, errors.New("it has no manifest.json")
	}
	file, err := found.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file, found.Name, maxText)
	if err != nil {
		return nil, err
	}
	return textfile.JSON(textfile.Decode(text))
}

// Unpack extracts the bundle into Folder atomically. It returns false if Folder already exists.
func (b *Bundle) Unpack(ctx context.Context) (isNew bool, err error) {
	if _, err := os.Stat(b.Folder); err == nil { // The folder's name includes the bundle's digest, so it holds this bundle.
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(b.Folder), 0o700); err != nil {
		return false, err
	}
	staging, err := os.MkdirTemp(filepath.Dir(b.Folder), ".unpacking-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(staging) //nolint:errcheck // On success it was renamed. On failure, the earlier error is the one to report.
	root, err := os.OpenRoot(staging)
	if err != nil {
		return false, err
	}
	for _, f := range b.archive.File {
		if err = context.Cause(ctx); err != nil {
			break
		}
		if err = b.unpackFile(root, f); err != nil {
			err = fault.Usage.Errorf("cannot unpack %q from the bundle: %w", f.Name, err)
			break
		}
	}
	if err = cmp.Or(err, root.Close()); err == nil {
		err = os.Rename(staging, b.Folder)
	}
	return err == nil, err
}

func (b *Bundle) unpackFile(root *os.Root, f *zip.File) error {
	name, mode := pathOf(f), fs.FileMode(0o644)
	if f.Mode().IsDir() {
		return root.MkdirAll(name, 0o755)
	}
	if f.Mode()&0o111 != 0 || slices.ContainsFunc(b.programs, func(program string) bool { return path.Clean(program) == name }) {
		mode = 0o755
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Close(), root.Chtimes(name, time.Time{}, time.Unix(unpackedAt, 0)))
}

// unpackedAt is the modification time of every unpacked file, which tells it from those that the server writes later.
const unpackedAt = 946684800

// HasData reports whether a server has written files into its bundle's folder, other than those that its runtime makes again.
// It also returns true if it cannot tell.
func HasData(folder string) bool {
	errFound := errors.New("found")
	return filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"__pycache__", ".venv"}, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(), entry.Name() == "uv.lock":
			return nil
		}
		if info, err := entry.Info(); err != nil || info.ModTime().Unix() != unpackedAt {
			return errFound
		}
		return nil
	}) != nil
}
