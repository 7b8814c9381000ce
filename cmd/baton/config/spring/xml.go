package spring

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"baton/cmd/baton/config/report"
)

// maxDepth is several times the nesting of any real config.
const maxDepth = 64

// node is an XML element. Its name has no namespace: users get those wrong, and no name that
// matters here has two meanings.
type node struct {
	name       string
	at         report.Position
	attributes []attribute
	children   []*node
	text       []byte
}

type attribute struct {
	name  string
	value string
	at    report.Position
}

func (n *node) is(name string) bool { return SameName(n.name, name) }

func (n *node) attribute(name string) (string, bool) {
	for _, a := range n.attributes {
		if SameName(a.name, name) {
			return a.value, true
		}
	}
	return "", false
}

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']\s*([^"'\s]+)`)

// decodeXML converts a document to UTF-8, by appendix F of the XML specification.
func decodeXML(data []byte) (string, error) {
	switch {
	case bytes.HasPrefix(data, []byte("<\x00")):
		return decode(data, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM))
	case bytes.HasPrefix(data, []byte("\x00<")):
		return decode(data, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM))
	}
	declared := declaredEncoding.FindSubmatch(data)
	// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
	if declared == nil || bytes.HasPrefix(bytes.ToUpper(declared[1]), []byte("UTF")) {
		return decode(data, encoding.Nop)
	}
	from, err := ianaindex.IANA.Encoding(string(declared[1]))
	if err != nil || from == nil {
		return "", fmt.Errorf("the encoding %q is not known; save the file as UTF-8", declared[1])
	}
	return decode(data, from)
}

// parseXML returns the root element, or nil after reporting why there is none. The decoder reads no
// DTD or schema and expands no entities but XML's own five.
func parseXML(path string, data []byte, findings *report.Report) *node {
	text, err := decodeXML(data)
	if err != nil {
		findings.Errorf(report.Position{File: path, Line: 1}, "%v", err)
		return nil
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	root, err := readTree(decoder, path, text)
	if err != nil {
		line, _ := decoder.InputPos()
		findings.Errorf(report.Position{File: path, Line: line}, "this is not well-formed XML: %s", explainSyntax(err))
	}
	return root
}

func explainSyntax(err error) string {
	var syntax *xml.SyntaxError
	switch {
	case !errors.As(err, &syntax):
		return err.Error()
	case strings.Contains(syntax.Msg, "entity"):
		// The decoder quotes what follows the &, which may be the rest of a password.
		return "an & must be written as &amp;, and entities of a DOCTYPE are never read"
	case strings.Contains(syntax.Msg, "UTF-8"):
		return "it is not valid UTF-8; save it as UTF-8, or name its encoding in <?xml ...?>"
	}
	return syntax.Msg
}

func readTree(decoder *xml.Decoder, path, text string) (*node, error) {
	document := &node{}
	open := []*node{document}
	for {
		line, _ := decoder.InputPos()
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, fmt.Errorf("elements are nested more than %d deep", maxDepth)
			}
			element := newNode(token, text[start:decoder.InputOffset()], report.Position{File: path, Line: line})
			parent.children = append(parent.children, element)
			open = append(open, element)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		}
	}
	if len(document.children) != 1 {
		return nil, errors.New("there must be one root element, <beans> or <broker>")
	}
	return document.children[0], nil
}

// newNode finds the line of each attribute in the tag's source, since the decoder does not tell.
func newNode(element xml.StartElement, source string, at report.Position) *node {
	n := &node{name: element.Name.Local, at: at}
	for _, a := range element.Attr {
		quote := strings.IndexAny(source, `"'`)
		at.Line += strings.Count(source[:quote], "\n")
		value, rest, _ := strings.Cut(source[quote+1:], source[quote:quote+1])
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "schemaLocation" {
			n.attributes = append(n.attributes, attribute{a.Name.Local, strings.TrimSpace(a.Value), at})
		}
		at.Line += strings.Count(value, "\n")
		source = rest
	}
	return n
}
