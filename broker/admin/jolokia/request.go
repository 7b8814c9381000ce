package jolokia

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"strings"
)

// Request is one question. An answer repeats it.
type Request struct {
	Type  string `json:"type"`
	MBean string `json:"mbean,omitempty"`
	// Attribute is nil for all, a string for one, or a list of strings.
	Attribute any `json:"attribute,omitempty"`
	// Path leads into the value.
	Path   string         `json:"path,omitempty"`
	Config map[string]any `json:"config,omitempty"`
}

// ParsePath reads a GET request from what follows the agent's own path: type/mbean/attributes/path.
func ParsePath(path string) Request {
	parts := append(split(strings.TrimLeft(path, "/")), "", "", "")
	r := Request{Type: parts[0], MBean: parts[1], Path: strings.TrimRight(strings.Join(parts[3:], "/"), "/")}
	if r.Type == "" {
		r.Type = "version"
	}
	if strings.Contains(parts[2], ",") {
		var names []any
		for name := range strings.SplitSeq(parts[2], ",") {
			names = append(names, name)
		}
		r.Attribute = names
	} else if parts[2] != "" {
		r.Attribute = parts[2]
	}
	return r
}

// split cuts a path at its slashes. A ! makes the next character plain.
func split(path string) (parts []string) {
	var part []byte
	for i := 0; i < len(path); i++ {
		switch {
		case path[i] == '/':
			parts, part = append(parts, string(part)), nil
			continue
		case path[i] == '!' && i+1 < len(path):
			i++
		}
		part = append(part, path[i])
	}
	if part != nil {
		parts = append(parts, string(part))
	}
	return parts
}

// ParseBody reads a POST request, which is in bulk if it is a list.
func ParseBody(body []byte) (requests []Request, bulk bool, err error) {
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		err = json.Unmarshal(body, &requests)
		return requests, true, err
	}
	requests = make([]Request, 1)
	return requests, false, json.Unmarshal(body, &requests[0])
}

// attributes returns the names asked for, and whether the answer is a bare value rather than a map.
func (r Request) attributes() (names []string, single bool, err error) {
	list, isList := r.Attribute.([]any)
	if !isList && r.Attribute != nil {
		list = []any{r.Attribute}
	}
	for _, item := range list {
		name, isText := item.(string)
		if !isText {
			return nil, false, errors.New("attribute must be a name or a list of names")
		}
		names = append(names, name)
	}
	return names, !isList && len(names) == 1, nil
}

func (r Request) ignoresErrors() bool {
	return r.Config["ignoreErrors"] == true || r.Config["ignoreErrors"] == "true"
}
