package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// table lines up columns on standard output, once it is flushed.
type table struct{ *tabwriter.Writer }

func newTable(headings ...any) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.add(headings...)
	}
	return t
}

func (t table) add(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell), "")
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// printable escapes what would command a terminal or break a line, but for the characters to keep.
func printable(text, keep string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		part := text[:size]
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			part = strings.Trim(strconv.Quote(part), `"`)
		}
		shown.WriteString(part)
		text = text[size:]
	}
	return shown.String()
}

// printJSON prints a value on one line.
func printJSON(value any) error {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		_, err = os.Stdout.Write(append(line, '\n'))
	}
	return err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
