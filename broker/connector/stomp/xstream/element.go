// Package xstream writes and reads the XML and JSON that ActiveMQ's STOMP transformations use for
// maps and advisories. ActiveMQ gets both from the XStream library, whose JSON is a mechanical
// translation of its XML, so everything here passes through one tree of elements.
package xstream

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Format is XML or JSON.
type Format bool

// The formats.
const (
	XML  Format = false
	JSON Format = true
)

// Limits on a document that is read. An element takes far more memory than its text.
const (
	maxDepth    = 64
	maxElements = 1 << 20
)

var errTooComplex = fmt.Errorf("the document has more than %d levels or %d elements", maxDepth, maxElements)

// element has text or children. A leaf has text, even if that is empty.
type element struct {
	name, class string
	leaf        bool
	text        string
	children    []*element
}

func leaf(name, text string) *element { return &element{name: name, leaf: true, text: text} }

func (e *element) write(format Format) []byte {
	if format == XML {
		return e.appendXML(nil, "\n")
	}
	return (&element{children: []*element{e}}).appendJSON(nil)
}

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;", "\r", "&#xd;", "\x00", "&#x0;")

// appendXML takes the line break and indentation that came before the element.
func (e *element) appendXML(dst []byte, margin string) []byte {
	dst = append(append(dst, '<'), e.name...)
	if e.class != "" {
		dst = fmt.Appendf(dst, ` class="%s"`, e.class)
	}
	if !e.leaf && len(e.children) == 0 {
		return append(dst, "/>"...)
	}
	dst = append(append(dst, '>'), xmlEscaper.Replace(e.text)...)
	if !e.leaf {
		inner := margin + "  "
		for _, child := range e.children {
			dst = child.appendXML(append(dst, inner...), inner)
		}
		dst = append(dst, margin...)
	}
	return append(append(append(dst, "</"...), e.name...), '>')
}

// appendJSON writes the element's content. Children that share a name become an array.
func (e *element) appendJSON(dst []byte) []byte {
	if len(e.children) == 0 {
		return e.appendScalar(dst)
	}
	var names []string
	groups := map[string][]*element{}
	for _, child := range e.children {
		if groups[child.name] == nil {
			names = append(names, child.name)
		}
		groups[child.name] = append(groups[child.name], child)
	}
	dst = append(dst, '{')
	if e.class != "" {
		dst = fmt.Appendf(dst, `"@class":"%s",`, e.class)
	}
	for _, name := range names {
		dst = appendGroup(fmt.Appendf(dst, `"%s":`, name), groups[name])
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], '}')
}

func appendGroup(dst []byte, group []*element) []byte {
	if len(group) == 1 {
		return group[0].appendJSON(dst)
	}
	separator := byte('[')
	for _, member := range group {
		dst, separator = member.appendJSON(append(dst, separator)), ','
	}
	return append(dst, ']')
}

// appendScalar writes text that reads as a number or a boolean without quotes, even a string's, as
// XStream does. The element's name still gives the type.
func (e *element) appendScalar(dst []byte) []byte {
	text := e.text
	if (e.name == "double" || e.name == "float") && json.Valid([]byte(text)) {
		return append(dst, strings.TrimSuffix(text, ".0")...)
	}
	whole, wholeErr := strconv.ParseInt(text, 10, 64)
	decimal, decimalErr := strconv.ParseFloat(text, 64)
	if text == "true" || text == "false" || wholeErr == nil && strconv.FormatInt(whole, 10) == text ||
		decimalErr == nil && strings.Contains(text, ".") && strconv.FormatFloat(decimal, 'f', -1, 64) == text {
		return append(dst, text...)
	}
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// parser builds a tree within the limits.
type parser struct{ elements int }

// parse returns the root element of a document.
func parse(document []byte, format Format) (*element, error) {
	if !utf8.Valid(document) {
		return nil, errors.New("the document is not UTF-8")
	}
	source := bytes.NewReader(bytes.TrimPrefix(document, []byte("\uFEFF")))
	var p parser
	var top element
	var err error
	if format == XML {
		decoder := xml.NewDecoder(source)
		// As in ActiveMQ, a frame's text is UTF-8 whatever its declaration says.
		decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
		err = p.readXML(decoder, &top, 0)
	} else {
		decoder := json.NewDecoder(source)
		decoder.UseNumber()
		var holder element
		if err = p.readJSON(decoder, &holder, "", 0); err == nil && len(holder.children) == 1 && !decoder.More() {
			top = *holder.children[0]
		}
	}
	if err != nil {
		return nil, err
	}
	if len(top.children) != 1 {
		return nil, errors.New("the document must have one root element")
	}
	return top.children[0], nil
}

func (p *parser) add(parent *element, name string, depth int) (*element, error) {
	if p.elements++; p.elements > maxElements || depth > maxDepth {
		return nil, errTooComplex
	}
	child := &element{name: name}
	parent.children = append(parent.children, child)
	return child, nil
}

// readXML reads the content of e, up to and including its end tag.
func (p *parser) readXML(decoder *xml.Decoder, e *element, depth int) error {
	var text []byte
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) { // inside an element, the decoder reports a syntax error instead
			return nil
		}
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			e.text = string(text)
			return nil
		case xml.StartElement:
			var child *element
			if child, err = p.add(e, token.Name.Local, depth); err == nil {
				err = p.readXML(decoder, child, depth+1)
			}
		}
		if err != nil {
			return err
		}
	}
}

// readJSON reads one value, and adds it to parent under the name: an array as several children.
func (p *parser) readJSON(decoder *json.Decoder, parent *element, name string, depth int) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	array := token == json.Delim('[')
	if array && depth > maxDepth {
		return errTooComplex
	}
	if !array {
		if parent, err = p.add(parent, name, depth); err != nil {
			return err
		}
		if token != json.Delim('{') {
			if token != nil {
				parent.text = fmt.Sprint(token)
			}
			return nil
		}
	}
	for decoder.More() {
		if !array {
			if token, err = decoder.Token(); err != nil {
				return err
			}
			name, _ = token.(string)
		}
		if err := p.readJSON(decoder, parent, name, depth+1); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
