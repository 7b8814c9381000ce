// Package jolokia answers the reading part of Jolokia's protocol, by which tools ask a JVM for its
// JMX beans over HTTP. It knows nothing of what the beans are.
package jolokia

import (
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Bean is a set of attributes under a name. A value that is dear to work out may be a func() any.
type Bean struct {
	Name       Name
	Attributes func() map[string]any
}

// Registry yields the beans that match a pattern. It may yield others too.
type Registry func(*Pattern) iter.Seq[Bean]

// Response is the answer to a Request. A failure shows in its Status, not in that of HTTP.
type Response struct {
	Request   Request `json:"request"`
	Value     any     `json:"value,omitzero"`
	Timestamp int64   `json:"timestamp"`
	Status    int     `json:"status"`
	// ErrorType is the class of exception that a JVM would name. Tools tell failures apart by it.
	ErrorType string `json:"error_type,omitempty"`
	Error     string `json:"error,omitempty"`
}

func found(value any) Response { return Response{Status: http.StatusOK, Value: value} }

func failure(status int, class, format string, args ...any) Response {
	return Response{Status: status, ErrorType: class, Error: class + " : " + fmt.Sprintf(format, args...)}
}

// Malformed is the answer to a request that cannot be understood.
func Malformed(err error) Response {
	return failure(http.StatusBadRequest, "java.lang.IllegalArgumentException", "%v", err)
}

func noAttribute(name string) Response {
	return failure(http.StatusNotFound, "javax.management.AttributeNotFoundException", "no such attribute: %s", name)
}

// Answer answers one request.
func (registry Registry) Answer(r Request) (response Response) {
	switch r.Type = strings.ToLower(r.Type); r.Type {
	case "version":
		response = found(map[string]any{"agent": "1.7.2", "protocol": "7.2", "info": map[string]string{"product": "baton"}})
	case "read", "search":
		pattern, err := ParsePattern(r.MBean)
		switch {
		case err != nil:
			response = Malformed(err)
		case r.Type == "read":
			response = registry.read(r, pattern)
		default:
			names := []string{}
			for bean := range registry.matching(pattern) {
				names = append(names, bean.Name.String())
			}
			response = found(names)
		}
	default:
		response = failure(http.StatusForbidden, "java.lang.UnsupportedOperationException",
			"Baton answers read, search and version, not %q; make changes with its console, its command line or its JSON API", r.Type)
	}
	response.Request, response.Timestamp = r, time.Now().Unix()
	return response
}

func (registry Registry) matching(pattern *Pattern) iter.Seq[Bean] {
	return func(yield func(Bean) bool) {
		for bean := range registry(pattern) {
			if pattern.Matches(bean.Name) && !yield(bean) {
				return
			}
		}
	}
}

func (registry Registry) read(r Request, pattern *Pattern) Response {
	names, single, err := r.attributes()
	if err != nil {
		return Malformed(err)
	}
	matched, byBean := false, map[string]any{}
	for bean := range registry.matching(pattern) {
		values, missing := pick(bean.Attributes(), names)
		if matched = true; !pattern.exact() {
			if len(values) > 0 {
				byBean[bean.Name.String()] = values
			}
			continue
		}
		if len(missing) > 0 && (single || !r.ignoresErrors()) {
			return noAttribute(missing[0])
		}
		if single {
			return descend(values[names[0]], r.Path)
		}
		return descend(values, r.Path)
	}
	if !matched {
		return failure(http.StatusNotFound, "javax.management.InstanceNotFoundException", "%s", r.MBean)
	}
	if len(byBean) == 0 {
		return noAttribute(strings.Join(names, ","))
	}
	return descend(byBean, r.Path)
}

// pick works out the named attributes, or all if none is named.
func pick(attributes map[string]any, names []string) (values map[string]any, missing []string) {
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(attributes))
	}
	values = map[string]any{}
	for _, name := range names {
		switch value := attributes[name].(type) {
		case nil:
			missing = append(missing, name)
		case func() any:
			values[name] = value()
		default:
			values[name] = value
		}
	}
	return values, missing
}

// descend follows a path of keys and indexes into a value.
func descend(value any, path string) Response {
	for _, step := range split(path) {
		var exists bool
		switch container := value.(type) {
		case map[string]any:
			value, exists = container[step]
		case map[string]string:
			value, exists = container[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(container) {
				value, exists = container[i], true
			}
		}
		if !exists {
			return noAttribute(path)
		}
	}
	return found(value)
}
