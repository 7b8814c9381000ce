package client

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unlimited is the value of a limit in a URL that does not apply.
const unlimited = -1

// endpoint is one broker's STOMP listener.
type endpoint struct {
	address string // host:port
	secure  bool
}

func (e endpoint) String() string {
	u := url.URL{Scheme: "stomp", Host: e.address}
	if e.secure {
		u.Scheme = "stomp+ssl"
	}
	return u.String()
}

// plan is what a failover URL says: where to connect, and how hard to try.
type plan struct {
	endpoints []endpoint
	randomize bool
	// priority lists the endpoints to return to when they come back.
	priority []endpoint

	initialDelay, maxDelay time.Duration
	multiplier             float64
	// An attempt is one pass over the endpoints. These count the attempts after the first.
	attempts, startupAttempts int
	// timeout is how long a request outlasts having no connection; as in ActiveMQ, 0 is for ever too.
	timeout time.Duration
}

func defaultPlan() plan {
	return plan{
		randomize: true, initialDelay: 10 * time.Millisecond, maxDelay: time.Second, multiplier: 2,
		attempts: unlimited, startupAttempts: unlimited, timeout: unlimited,
	}
}

// parseURL reads failover:(a,b)?options, the same without brackets, or a bare list of endpoints.
func parseURL(text string) (plan, error) {
	p := defaultPlan()
	if strings.Contains(text, "@") {
		return p, fmt.Errorf("%w: it takes no user or password; give them separately", ErrBadURL)
	}
	list, query, err := splitURL(text)
	if err == nil {
		p.endpoints, err = parseEndpoints(list)
	}
	if err == nil {
		err = p.setOptions(query)
	}
	if err != nil {
		return p, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	return p, nil
}

// Brokers returns those that a failover URL lists, each as stomp://HOST:PORT or stomp+ssl://HOST:PORT.
func Brokers(url string) (brokers []string, err error) {
	p, err := parseURL(url)
	for _, e := range p.endpoints {
		brokers = append(brokers, e.String())
	}
	return brokers, err
}

func splitURL(text string) (list, query string, err error) {
	const scheme = "failover:"
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme) {
		text = strings.TrimSpace(strings.TrimPrefix(text[len(scheme):], "//"))
	}
	if !strings.HasPrefix(text, "(") {
		list, query, _ = strings.Cut(text, "?")
		return list, query, nil
	}
	list, rest, closed := strings.Cut(text[1:], ")")
	query, marked := strings.CutPrefix(strings.TrimSpace(rest), "?")
	if !closed || !marked && query != "" {
		return "", "", errors.New("the form is failover:(stomp://a:61613,stomp://b:61613)?option=value")
	}
	return list, query, nil
}

func parseEndpoints(list string) (endpoints []endpoint, err error) {
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		e, err := parseEndpoint(text)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, e)
	}
	if len(endpoints) == 0 {
		return nil, errors.New("it lists no broker")
	}
	return endpoints, nil
}

// secureSchemes tells for each scheme, without its "+nio", whether it means TLS.
var secureSchemes = map[string]bool{"stomp": false, "tcp": false, "auto": false, "stomp+ssl": true, "ssl": true, "auto+ssl": true}

// parseEndpoint passes over a query, which in ActiveMQ's URLs tunes a Java socket.
func parseEndpoint(text string) (endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "stomp://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return endpoint{}, fmt.Errorf("%q is not of the form stomp://HOST:PORT", text)
	}
	secure, known := secureSchemes[strings.Replace(u.Scheme, "+nio", "", 1)]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "61613"), 10, 16)
	switch host := u.Hostname(); {
	case !known:
		return endpoint{}, fmt.Errorf("%q: this client speaks STOMP, so the scheme must be stomp or stomp+ssl", text)
	case !isHost(host) || err != nil || port == 0 || len(u.Path) > 1:
		return endpoint{}, fmt.Errorf("%q is not of the form stomp://HOST:PORT", text)
	default:
		return endpoint{net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(port, 10)), secure}, nil
	}
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// isHost is stricter than url.Parse, which lets through hosts such as ":" and "a(b".
func isHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == "" || hostName.MatchString(address.Zone())
	}
	return hostName.MatchString(host)
}

// javaOptions tune what this client does not have, or always does.
var javaOptions = []string{
	"backup", "backuppoolsize", "trackmessages", "tracktransactionproducers", "maxcachesize",
	"warnafterreconnectattempts", "updateurissupported", "reconnectsupported", "rebalanceupdateuris",
}

func (p *plan) setOptions(query string) error {
	exponential, priorityBackup := true, false
	for option := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		name, escaped, _ := strings.Cut(option, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if err != nil {
			return fmt.Errorf("option %q: %w", name, err)
		}
		switch key := strings.ToLower(name); key {
		case "":
		case "randomize":
			p.randomize, err = parseFlag(value)
		case "useexponentialbackoff":
			exponential, err = parseFlag(value)
		case "prioritybackup":
			priorityBackup, err = parseFlag(value)
		case "priorityuris":
			p.priority, err = parseEndpoints(value)
		case "initialreconnectdelay":
			p.initialDelay, err = parseMillis(value, 0)
		case "maxreconnectdelay":
			p.maxDelay, err = parseMillis(value, 0)
		case "timeout":
			p.timeout, err = parseMillis(value, unlimited)
		case "maxreconnectattempts":
			p.attempts, err = parseCount(value, unlimited)
		case "startupmaxreconnectattempts":
			p.startupAttempts, err = parseCount(value, unlimited)
		case "backoffmultiplier", "reconnectdelayexponent":
			if p.multiplier, err = strconv.ParseFloat(value, 64); err != nil || !(p.multiplier >= 1 && p.multiplier <= 1000) {
				err = errors.New("it must be a number from 1 to 1000")
			}
		default:
			if !slices.Contains(javaOptions, key) && !strings.HasPrefix(key, "nested.") {
				err = errors.New("this client has no such option")
			}
		}
		if err != nil {
			return fmt.Errorf("option %q: %w", name, err)
		}
	}
	if !exponential {
		p.multiplier = 1
	}
	if p.startupAttempts == unlimited {
		p.startupAttempts = p.attempts
	}
	if !priorityBackup {
		p.priority = nil
	} else if p.priority == nil && len(p.endpoints) > 0 {
		p.priority = p.endpoints[:1]
	}
	return nil
}

func parseFlag(value string) (bool, error) {
	flag, err := strconv.ParseBool(strings.ToLower(value))
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return flag, nil
}

func parseCount(value string, least int) (int, error) {
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil || int(count) < least {
		return 0, fmt.Errorf("it must be a whole number from %d to %d", least, math.MaxInt32)
	}
	return int(count), nil
}

func parseMillis(value string, least int) (time.Duration, error) {
	count, err := parseCount(value, least)
	return time.Duration(count) * time.Millisecond, err
}

// delay returns the pause after that many failed attempts in a row.
func (p *plan) delay(failures int) time.Duration {
	grown := float64(max(p.initialDelay, time.Millisecond)) * math.Pow(p.multiplier, float64(failures))
	return time.Duration(min(grown, float64(max(p.maxDelay, p.initialDelay, time.Millisecond))))
}
