package namesrv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"baton/internal/change"
)

const (
	jsonType = "application/json"
	// maxWait is the longest that a look-up may wait for a change.
	maxWait = 5 * time.Minute
	// lookAgain bounds what a waiting look-up costs while other answers keep changing.
	lookAgain = 10 * time.Millisecond
)

var (
	errNoBroker = errors.New("no broker is registered for this request")
	buffers     = sync.Pool{New: func() any { return new([]byte) }}
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	parameters  = []string{"cluster", "group", "queue", "topic", "access", "tls", "wait"}
)

// answer appends the body for a request.
type answer func(dst []byte, r *http.Request, values url.Values) ([]byte, error)

// lookUp serves an answer. With wait, and the ETag of an earlier answer in If-None-Match, it holds
// the request until the answer differs. The tag is made of the content, so any name server knows it.
func lookUp(changes *change.Signal, contentType string, appendBody answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		values, wait, err := parseQuery(r.URL.RawQuery)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), wait)
		defer cancel()
		for {
			changed := changes.Next()
			if respond(w, r, values, contentType, appendBody, ctx.Err() == nil) {
				return
			}
			select {
			case <-ctx.Done():
			case <-changed:
				time.Sleep(lookAgain)
			}
		}
	}
}

// respond reports false if it has written nothing, since there is no news and it may wait for some.
func respond(w http.ResponseWriter, r *http.Request, values url.Values, contentType string, appendBody answer, mayWait bool) bool {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	body, err := appendBody((*buffer)[:0], r, values)
	*buffer = body
	tag := fmt.Sprintf(`"%08x%08x"`, crc32.ChecksumIEEE(body), crc32.Checksum(body, castagnoli))
	unchanged := err == nil && strings.Trim(r.Header.Get("If-None-Match"), `W/" `) == tag[1:len(tag)-1]
	switch header := w.Header(); {
	case mayWait && (unchanged || errors.Is(err, errNoBroker)):
		return false
	case errors.Is(err, errNoBroker):
		// A Java client keeps the list that it has.
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		header.Set("ETag", tag)
		header.Set("Cache-Control", "no-cache")
		if unchanged {
			w.WriteHeader(http.StatusNotModified)
			break
		}
		header.Set("Content-Type", contentType)
		header.Set("Content-Length", strconv.Itoa(len(body)))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
		_, _ = w.Write(body) // a client that has gone needs no answer
	}
	return true
}

func parseQuery(raw string) (values url.Values, wait time.Duration, err error) {
	if values, err = url.ParseQuery(raw); err != nil {
		return nil, 0, err
	}
	for name, given := range values {
		if !slices.Contains(parameters, name) || len(given) > 1 || given[0] == "" {
			return nil, 0, fmt.Errorf("the parameter %.40q is unknown, empty or repeated; there are %s", name, strings.Join(parameters, ", "))
		}
	}
	if values.Has("queue") && values.Has("topic") {
		return nil, 0, errors.New("give a queue or a topic, not both")
	}
	if wait, err = time.ParseDuration(cmp.Or(values.Get("wait"), "0")); err != nil || wait < 0 || wait > maxWait {
		return nil, 0, fmt.Errorf("wait must be a time such as 30s, of at most %s", maxWait)
	}
	return values, wait, nil
}

func queryOf(values url.Values) query {
	q := query{cluster: values.Get("cluster"), group: values.Get("group")}
	for _, kind := range []string{"queue", "topic"} {
		if values.Has(kind) {
			q.destination = kind + "://" + values.Get(kind)
		}
	}
	return q
}

func (s *Server) clusters(dst []byte, _ *http.Request, values url.Values) ([]byte, error) {
	return s.registry.appendClusters(dst, queryOf(values)), nil
}

func (s *Server) routes(dst []byte, _ *http.Request, values url.Values) ([]byte, error) {
	q := queryOf(values)
	if q.destination == "" {
		return dst, errors.New("say which destination, with queue=NAME or topic=NAME")
	}
	return s.registry.appendRoutes(dst, q), nil
}

func (s *Server) failover(dst []byte, r *http.Request, values url.Values) ([]byte, error) {
	protocol, access := strings.ToLower(r.PathValue("protocol")), strings.ToLower(cmp.Or(values.Get("access"), "write"))
	secure, err := strconv.ParseBool(strings.ToLower(cmp.Or(values.Get("tls"), "true")))
	switch {
	case protocol != "openwire" && protocol != "stomp":
		return dst, errors.New("the protocol must be openwire or stomp")
	case access != "read" && access != "write":
		return dst, errors.New("access must be read or write")
	case err != nil:
		return dst, errors.New("tls must be true or false")
	}
	var wish *bool
	if values.Has("tls") {
		wish = &secure
	}
	list, clusters := s.registry.failoverURIs(queryOf(values), access == "read", func(node Node) []string {
		if protocol == "stomp" {
			return SelectURIs(node.STOMP, wish)
		}
		return SelectURIs(node.OpenWire, wish)
	})
	switch {
	case len(clusters) > 1:
		return dst, fmt.Errorf("say which cluster, with cluster=NAME; there are %q", clusters)
	case list == "":
		return dst, errNoBroker
	}
	return append(dst, list...), nil
}
