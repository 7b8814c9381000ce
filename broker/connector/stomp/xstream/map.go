package xstream

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"baton/protocol/message"
)

// Map renders the body of a Map message, with its entries in the order of their names.
func Map(body message.Properties, format Format) ([]byte, error) {
	if err := body.Validate(); err != nil {
		return nil, err
	}
	return fromValue(maps.Collect(body.All())).write(format), nil
}

func fromValue(value any) *element {
	var name string
	switch v := value.(type) {
	case nil:
		return &element{name: "null"}
	case map[string]any:
		e := &element{name: "map"}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			e.children = append(e.children, &element{name: "entry", children: []*element{leaf("string", key), fromValue(v[key])}})
		}
		return e
	case []any:
		e := &element{name: "list"}
		for _, member := range v {
			e.children = append(e.children, fromValue(member))
		}
		return e
	case []byte:
		return leaf("byte-array", base64.StdEncoding.EncodeToString(v))
	case string:
		return leaf("string", v)
	case bool:
		name = "boolean"
	case int8:
		name = "byte"
	case int16:
		name = "short"
	case int32:
		name = "int"
	case int64:
		name = "long"
	case float32:
		name = "float"
	case float64:
		name = "double"
	case message.Char:
		name = "char"
	}
	return leaf(name, string(message.AppendValueText(nil, value)))
}

// ParseMap reads a document such as Map writes, and returns the body of a Map message.
func ParseMap(document []byte, format Format) (message.Properties, error) {
	root, err := parse(document, format)
	if err != nil {
		return nil, err
	}
	value, err := root.value()
	if err != nil {
		return nil, err
	}
	entries, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("the root element is %.40q, not a map", root.name)
	}
	body := message.NewProperties(entries)
	return body, body.Validate()
}

func (e *element) value() (value any, err error) {
	switch e.name {
	case "map", "linked-hash-map", "tree-map", "hashtable", "concurrent-hash-map":
		return e.entries()
	case "list", "linked-list":
		members := make([]any, len(e.children))
		for i, child := range e.children {
			if members[i], err = child.value(); err != nil {
				return nil, err
			}
		}
		return members, nil
	}
	value, ok := e.scalar()
	if !ok || len(e.children) > 0 {
		return nil, fmt.Errorf("a map cannot hold the element %.40q with the content %.40q", e.name, e.text)
	}
	return value, nil
}

func (e *element) scalar() (value any, ok bool) {
	text := strings.TrimSpace(e.text)
	whole, wholeErr := strconv.ParseInt(text, 10, 64)
	decimal, decimalErr := strconv.ParseFloat(text, 64)
	switch e.name {
	case "null":
		return nil, true
	case "string":
		return e.text, true
	case "boolean":
		return strings.EqualFold(text, "true"), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case "byte":
		return int8(whole), wholeErr == nil && whole == int64(int8(whole))
	case "short":
		return int16(whole), wholeErr == nil && whole == int64(int16(whole))
	case "int":
		return int32(whole), wholeErr == nil && whole == int64(int32(whole))
	case "long":
		return whole, wholeErr == nil
	case "float":
		single, err := strconv.ParseFloat(text, 32)
		return float32(single), err == nil
	case "double":
		return decimal, decimalErr == nil
	case "char":
		if units := utf16.Encode([]rune(e.text)); len(units) == 1 {
			return message.Char(units[0]), true
		}
	case "byte-array":
		data, err := base64.StdEncoding.DecodeString(text)
		return data, err == nil
	}
	return nil, false
}

func (e *element) entries() (map[string]any, error) {
	entries := map[string]any{}
	for _, entry := range e.children {
		if entry.name != "entry" || len(entry.children) != 2 {
			return nil, fmt.Errorf("expected an entry with a name and a value, not %.40q", entry.name)
		}
		key, content := entry.children[0], entry.children[1]
		if key.name != "string" { // many JSON writers reorder an object's members
			key, content = content, key
		}
		if key.name != "string" || len(message.AppendModified(nil, key.text)) > message.MaxString {
			return nil, fmt.Errorf("the name of an entry must be a string of at most %d bytes", message.MaxString)
		}
		value, err := content.value()
		if err != nil {
			return nil, err
		}
		entries[key.text] = value
	}
	return entries, nil
}
