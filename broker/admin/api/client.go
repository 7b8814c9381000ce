package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Error is the answer to a request that failed.
type Error struct {
	// Status is the HTTP status.
	Status int    `json:"-"`
	Text   string `json:"error"`
	// Master is the URL of the master, if a slave was asked and knows it.
	Master string `json:"master,omitempty"`
	// Count is how many messages were changed before the failure.
	Count int `json:"count,omitzero"`
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error with an HTTP status.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Text: fmt.Sprintf(format, args...)}
}

// Client calls one node. A refusal is an *Error.
type Client struct {
	// URL is that of the node, such as http://127.0.0.1:8161.
	URL            string
	User, Password string
	// HTTP is http.DefaultClient unless it is set.
	HTTP *http.Client
}

// Get reads a path, such as /api/status, into answer.
func (c Client) Get(ctx context.Context, path string, query url.Values, answer any) error {
	return c.do(ctx, http.MethodGet, path+"?"+query.Encode(), nil, answer)
}

// Post asks for a change.
func (c Client) Post(ctx context.Context, path string, request, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, path, body, answer)
}

func (c Client) do(ctx context.Context, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return json.UnmarshalRead(response.Body, answer)
	}
	refusal := &Error{Status: response.StatusCode}
	if json.UnmarshalRead(response.Body, refusal) != nil || refusal.Text == "" {
		refusal.Text = c.URL + " answers " + response.Status
	}
	return refusal
}

// Lenient lets text that is not UTF-8, which a client may put in any name, be written as JSON.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
