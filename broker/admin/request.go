package admin

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin/api"
)

const (
	// maxRequest bounds the body of a request, in bytes, and requestPatience the time to send it.
	maxRequest      = 32 << 20
	requestPatience = time.Minute
	// maxLogged is how much of a user's text goes into a log line.
	maxLogged = 1000
)

func (s *Server) routeAPI(mux *http.ServeMux) {
	mux.HandleFunc("GET /api/status", func(w http.ResponseWriter, r *http.Request) {
		status := s.status()
		status.User, status.MayChange = operatorOf(r).name, operatorOf(r).mayChange
		reply(w, status, nil)
	})
	mux.Handle("GET /api/destinations", read(s, listDestinations))
	mux.Handle("GET /api/connections", read(s, listConnections))
	mux.Handle("GET /api/consumers", read(s, listConsumers))
	mux.Handle("GET /api/subscriptions", read(s, listSubscriptions))
	mux.Handle("GET /api/scheduled", read(s, listJobs))
	mux.Handle("GET /api/bridges", read(s, s.listBridges))
	mux.Handle("GET /api/messages", read(s, browse))

	mux.Handle("POST /api/messages/send", change(s, send))
	mux.Handle("POST /api/messages/delete", change(s, take((*broker.Broker).Delete)))
	mux.Handle("POST /api/messages/retry", change(s, take((*broker.Broker).Retry)))
	mux.Handle("POST /api/messages/move", change(s, transfer((*broker.Broker).Move)))
	mux.Handle("POST /api/messages/copy", change(s, transfer((*broker.Broker).Copy)))
	mux.Handle("POST /api/destinations/create", change(s, target((*broker.Broker).CreateDestination)))
	mux.Handle("POST /api/destinations/delete", change(s, target((*broker.Broker).DeleteDestination)))
	mux.Handle("POST /api/destinations/pause", change(s, pause(true)))
	mux.Handle("POST /api/destinations/resume", change(s, pause(false)))
	mux.Handle("POST /api/subscriptions/delete", change(s, deleteSubscription))
	mux.Handle("POST /api/scheduled/delete", change(s, deleteJob))
	mux.Handle("POST /api/connections/close", change(s, closeConnection))
	mux.Handle("POST /api/handover", change(s, func(_ *broker.Broker, r *http.Request, h api.Handover) (api.HandedOver, error) {
		return s.options.Node.Handover(r.Context(), h.Force)
	}))
}

// master returns the broker, or an error that names the master.
func (s *Server) master() (*broker.Broker, error) {
	if b := s.options.Node.State().Broker; b != nil {
		return b, nil
	}
	refusal := api.Errorf(http.StatusServiceUnavailable, "this node is a slave")
	for _, m := range s.options.Node.Group().Members {
		if m.Role == api.Master {
			refusal.Text, refusal.Master = "this node is a slave; the master is "+m.String(), m.URL
		}
	}
	return nil, refusal
}

// read serves a question to the master.
func read[A any](s *Server, answer func(*broker.Broker, *query) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value A
		b, err := s.master()
		if err == nil {
			q := &query{Request: r, values: r.URL.Query()}
			if value, err = answer(b, q); q.err != nil {
				err = q.err
			}
		}
		reply(w, value, err)
	}
}

// change serves a request to change the master, and logs it with who made it.
func change[R, A any](s *Server, apply func(*broker.Broker, *http.Request, R) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request R
		var answer A
		var b *broker.Broker
		// A request that is refused is read too, so that the log says what was tried.
		err := cmp.Or(mayChange(r), decode(w, r, &request))
		if err == nil {
			b, err = s.master()
		}
		if err == nil {
			if _, lengthy := any(request).(api.Selection); lengthy {
				// A crash half way through must not leave it unrecorded.
				s.audit.Info("an operator has begun a change", auditFields(r, request)...)
			}
			answer, err = apply(b, r, request)
		}
		if err != nil {
			s.audit.Warn("an operator's change has failed", append(auditFields(r, request), "error", quoted(err.Error()))...)
		} else {
			s.audit.Info("an operator has made a change", append(auditFields(r, request), "result", logged(answer))...)
		}
		reply(w, answer, err)
	}
}

func auditFields(r *http.Request, request any) []any {
	if sent, ok := request.(api.Send); ok {
		request = api.Target{Destination: sent.Destination} // What a message says is not for the log.
	}
	return []any{"user", quoted(operatorOf(r).name), "from", r.RemoteAddr, "action", r.URL.Path, "request", logged(request)}
}

// quoted keeps a user's text on one line of the log.
func quoted(text string) hclog.Quote { return hclog.Quote(text[:min(len(text), maxLogged)]) }

func logged(value any) hclog.Quote {
	text, _ := json.Marshal(value, api.Lenient) // The API's types cannot fail.
	return quoted(string(text))
}

// body reads a request within the bounds on size and time.
func body(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(requestPatience)) // The server's own connections support it.
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, api.Errorf(http.StatusRequestEntityTooLarge, "a request may have at most %d MiB", maxRequest>>20)
	}
	if err != nil {
		return nil, invalid("cannot read the request: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return data, nil
}

// decode refuses names that it does not know, since a misspelt one could widen what a change takes.
func decode(w http.ResponseWriter, r *http.Request, request any) error {
	data, err := body(w, r)
	if err != nil || len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), request, json.RejectUnknownMembers(true), exactNumbers); err != nil {
		return invalid("the request is not the JSON that %s takes: %v", r.URL.Path, err)
	}
	return nil
}

// exactNumbers reads a whole number as an int64, of which a float64 would lose digits.
var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, value *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if *value, err = strconv.ParseInt(string(text), 10, 64); err != nil {
		*value, err = strconv.ParseFloat(string(text), 64)
	}
	return err
}))

func invalid(format string, args ...any) error {
	return api.Errorf(http.StatusBadRequest, format, args...)
}

// reply writes an answer, or else the error.
func reply(w http.ResponseWriter, answer any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refusal := refusalOf(err)
		w.WriteHeader(refusal.Status)
		answer = refusal
	}
	_ = json.MarshalWrite(w, answer, api.Lenient, json.Deterministic(true)) // fails only if the client has gone
}

func refusalOf(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, broker.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, broker.ErrSecurity):
		status = http.StatusForbidden
	case errors.Is(err, broker.ErrNoSpace):
		status = http.StatusInsufficientStorage
	case errors.Is(err, broker.ErrClosed), errors.Is(err, broker.ErrStore):
		status = http.StatusServiceUnavailable
	}
	return api.Errorf(status, "%v", err)
}

// query is a question with its parameters. It remembers the first of them that is wrong.
type query struct {
	*http.Request
	values url.Values
	err    error
}

func (q *query) text(name string) string { return q.values.Get(name) }

func (q *query) number(name string, fallback, most int) int {
	text := strings.TrimSpace(q.text(name))
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		q.err = cmp.Or(q.err, invalid("%s must be a number from 0 to %d", name, most))
		return 0
	}
	return n
}

// window returns the part of a list that is asked for.
func (q *query) window() (offset, limit int) {
	return q.number("offset", 0, math.MaxInt32), q.number("limit", 100, 100_000)
}
