package rows

// This file finds a table's header, which may be below title lines, and detects the separator from it.

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"mcpq/internal/base/suggest"
)

// These bound the search for the header.
const (
	maxTitleLines = 50
	maxHeaderSize = 1 << 20
)

var errNoHeader = errors.New("it has no header in its first 1MiB")

// A candidate is a line that may be the header, split with the separator that fits it best.
type candidate struct {
	// index is the number of lines before this one, and end is the byte offset of the next line.
	index, end           int
	separator            rune
	isPadded, endsInCRLF bool
	columns              []column
	// sent counts the columns that map to arguments, and filled counts the columns that have a name.
	sent, filled int
}

type headerSearch struct {
	*Options
	in         *bufio.Reader
	seen       bytes.Buffer
	lines      int
	separators []rune
	// comment is the number of the last comment that names an argument, or 0.
	comment int
}

// findHeader returns the first line that has a column for every required argument or, if there is none, the most likely line.
// It also returns a reader for the input after that line.
func findHeader(in *bufio.Reader, opts *Options) (header candidate, rest io.Reader, err error) {
	s := &headerSearch{Options: opts, in: in, separators: []rune{',', '\t', ';', '|'}}
	for tries := 0; tries < maxTitleLines; tries++ {
		next, err := s.next()
		isEnough := header.sent > 0 && s.lacking(header.columns) == nil
		if errors.Is(err, io.EOF) || isEnough && errors.Is(err, errNoHeader) { // A line that is too long for a header is the first data row.
			break
		} else if err != nil {
			return header, nil, err
		}
		if isEnough && (next.filled <= 1 || next.sent < header.sent || s.lacking(next.columns) != nil) {
			break
		}
		if isEnough || next.sent > header.sent || next.sent == header.sent && next.filled > header.filled {
			header = next
		}
		// A line with only one cell may be a title that happens to match an argument's name, so the next line is checked too.
		if header.sent > 0 && header.filled > 1 && s.lacking(header.columns) == nil {
			break
		}
	}
	if s.comment > 0 && (header.sent == 0 || s.lacking(header.columns) != nil) {
		opts.Note(fmt.Sprintf("row %d is skipped as a comment; if it is the header, put quotes around its first cell", s.comment))
	}
	return header, io.MultiReader(bytes.NewReader(s.seen.Bytes()[header.end:]), in), nil
}

// next returns the next candidate. It skips empty lines and comments, and obeys a "sep=;" line as spreadsheets write it.
func (s *headerSearch) next() (best candidate, err error) {
	for best.filled == 0 {
		line, err := s.readLine()
		if line == "" {
			return best, err
		}
		text := strings.TrimRight(line, "\r\n")
		if named, found := strings.CutPrefix(strings.Trim(text, `"`), "sep="); found && len(named) == 1 && named != `"` {
			s.separators = []rune{rune(named[0])}
		} else if !strings.HasPrefix(text, "# ") {
			best = s.read(text)
		} else if s.read(text).sent > 0 {
			s.comment = s.lines + 1
		}
		best.index, best.end, best.endsInCRLF = s.lines, s.seen.Len(), strings.HasSuffix(line, "\r\n")
		s.lines++
	}
	return best, nil
}

// readLine reads one line, or several if a quoted cell contains line breaks.
func (s *headerSearch) readLine() (line string, err error) {
	for err == nil && (line == "" || !strings.HasSuffix(line, "\n") || hasOpenQuote(line)) {
		var part []byte
		if part, err = s.in.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		}
		line += string(part)
		if s.seen.Write(part); s.seen.Len() > maxHeaderSize {
			return "", errNoHeader
		}
	}
	return line, err
}

func hasOpenQuote(line string) bool {
	last := strings.LastIndexByte(line, '"')
	return strings.Count(line, `"`)%2 == 1 && (last == 0 || strings.IndexByte(",;\t|", line[last-1]) >= 0)
}

func (s *headerSearch) read(text string) (best candidate) {
	for i, separator := range s.separators {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, isPadded(text, separator)
		names, _ := reader.Read() // A line that cannot be parsed has no columns.
		c := candidate{separator: separator, isPadded: reader.TrimLeadingSpace}
		for _, name := range names {
			column := s.column(s.unescaped(name))
			if c.columns = append(c.columns, column); column.isSent {
				c.sent++
			}
			if strings.Trim(name, " \t,;") != "" {
				c.filled++
			}
		}
		if i == 0 || c.sent > best.sent || c.sent == best.sent && len(c.columns) > len(best.columns) {
			best = c
		}
	}
	return best
}

// isPadded reports whether a header has a space after each separator. The rows are then assumed to have one too.
func isPadded(text string, separator rune) bool {
	count := strings.Count(text, string(separator))
	return separator != '\t' && count > 0 && strings.Count(text, string(separator)+" ") == count
}

// check fails if the header lacks a required argument or has no argument at all, since no row could then be a valid call.
func (o *Options) check(header candidate) error {
	var names []string
	for _, c := range header.columns {
		names = append(names, c.name)
	}
	switch lacking := o.lacking(header.columns); {
	case lacking != nil && !o.NoCheck:
		advice := fmt.Sprintf("rename a column, or give %s=VALUE for every row", lacking[0])
		if meant := suggest.Nearest(lacking[0], names); meant != "" {
			advice = fmt.Sprintf("is it %q? If so, rename that column", meant)
		}
		return fmt.Errorf("the header has no column for the required %s, only %s; %s", quoted(lacking), quoted(names), advice)
	case header.sent == 0:
		return fmt.Errorf("none of the columns %s is an argument of the tool, which takes %s", quoted(names), o.Schema.Signature())
	default:
		return nil
	}
}

// withNewlines converts line endings to \n if the input ends its lines with a lone \r, as old Macs do.
func withNewlines(in *bufio.Reader) *bufio.Reader {
	seen, _ := in.Peek(in.Buffered()) // Peeking at buffered bytes cannot fail.
	if i := bytes.IndexAny(seen, "\r\n"); i < 0 || seen[i] == '\n' || i+1 == len(seen) || seen[i+1] == '\n' {
		return in
	}
	return bufio.NewReader(returnsAsNewlines{in})
}

type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i := slices.Index(p[:n], '\r'); i >= 0 && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
