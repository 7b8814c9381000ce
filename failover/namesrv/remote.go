package namesrv

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// requestTimeout is how long a name server has to answer, beyond any wait that it was asked for.
	requestTimeout = 5 * time.Second
	// watchWait is how long one request of a watch waits for a change.
	watchWait = 10 * time.Second
	// The pause between attempts to reach a name server doubles within these bounds.
	firstPause, lastPause = 50 * time.Millisecond, time.Second
)

// Remote is a name server as others reach it.
type Remote struct {
	base   string
	header http.Header
	client *http.Client
}

// Remotes reads addresses of the form HOST[:PORT] or http[s]://HOST[:PORT]. Each may be a list,
// separated by commas or, as in RocketMQ, by semicolons. The token and the TLS settings may be empty.
func Remotes(addresses []string, token string, secure *tls.Config) (remotes []*Remote, err error) {
	header := http.Header{}
	if token = strings.TrimSpace(token); token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	client := &http.Client{
		Transport:     &http.Transport{TLSClientConfig: secure, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for address := range strings.FieldsFuncSeq(strings.Join(addresses, ","), func(r rune) bool { return strings.ContainsRune(",; \t\r\n\ufeff", r) }) {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || len(u.Path) > 1 || u.RawQuery != "" {
			return nil, errors.New("a name server's address must be HOST:PORT, or https://HOST:PORT for TLS")
		}
		remotes = append(remotes, &Remote{u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), DefaultPort)), header, client})
	}
	if remotes == nil {
		return nil, errors.New("no name server is given")
	}
	return remotes, nil
}

func (r *Remote) String() string { return r.base }

// do makes a request. It decodes a body into result, and returns its tag: the given one if it has none.
func (r *Remote) do(ctx context.Context, method, path, tag string, wait time.Duration, result any) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.base+path, nil)
	if err != nil {
		return tag, err
	}
	if request.Header = r.header.Clone(); tag != "" {
		request.Header.Set("If-None-Match", tag)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return tag, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotModified, http.StatusNoContent:
		return tag, nil
	case http.StatusOK:
		if err := json.NewDecoder(io.LimitReader(response.Body, maxReport)).Decode(result); err != nil {
			return tag, fmt.Errorf("%s does not answer like a name server: %w", r, err)
		}
		return response.Header.Get("ETag"), nil
	}
	return tag, r.refusal(response)
}

func (r *Remote) refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
	return fmt.Errorf("%s answered %w", r, &Refusal{response.StatusCode, strings.TrimSpace(string(text))})
}

// Refusal is a name server's answer to a request that it did not carry out.
type Refusal struct {
	// Status is the HTTP status.
	Status int
	Text   string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d: %q", r.Status, r.Text) }

// Clusters returns all that the name server knows of groups.
func (r *Remote) Clusters(ctx context.Context) (clusters []Cluster, err error) {
	_, err = r.do(ctx, http.MethodGet, "/v1/clusters", "", 0, &clusters)
	return clusters, err
}

// SetReadOnly tells clients to send no more to a group, or that they may again.
func (r *Remote) SetReadOnly(ctx context.Context, cluster, group string, readOnly bool) error {
	method := http.MethodDelete
	if readOnly {
		method = http.MethodPut
	}
	_, err := r.do(ctx, method, "/v1/clusters/"+url.PathEscape(cluster)+"/groups/"+url.PathEscape(group)+"/read-only", "", 0, new(any))
	return err
}

// Watch calls update with a cluster's groups, and again at each change, until ctx ends. While the
// name server cannot be reached it keeps trying, and calls update with each error.
func (r *Remote) Watch(ctx context.Context, cluster string, update func([]Group, error)) {
	defer r.client.CloseIdleConnections()
	path := "/v1/clusters?" + url.Values{"cluster": {cluster}, "wait": {watchWait.String()}}.Encode()
	var retry backOff
	for tag := ""; ctx.Err() == nil; {
		var clusters []Cluster
		next, err := r.do(ctx, http.MethodGet, path, tag, watchWait, &clusters)
		switch {
		case ctx.Err() != nil:
		case err != nil || next == "":
			next = ""
			update(nil, cmp.Or(err, fmt.Errorf("%s does not answer like a name server", r)))
			retry.wait(ctx)
		case next != tag:
			retry = 0
			update(append(clusters, Cluster{})[0].Groups, nil)
		}
		tag = next
	}
}

// backOff is the latest pause between attempts.
type backOff time.Duration

func (b *backOff) wait(ctx context.Context) {
	*b = min(max(2**b, backOff(firstPause)), backOff(lastPause))
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(*b)):
	}
}
