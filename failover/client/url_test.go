package client

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	const a, b = "stomp://a:61613", "stomp+ssl://b:7"
	for text, want := range map[string]string{
		"a":                                a,
		"\ufeff A:61613\r\n":               a,
		"tcp://a:61613?keepAlive=true":     "", // with no brackets, the query is the failover's
		"failover:(tcp://a:61613?x=1&y=2)": a,
		"FAILOVER://(stomp://a, ssl://b:7, ) ?randomize=FALSE&amp;backup=true": a + " " + b,
		"failover:stomp+nio://a,stomp+nio+ssl://b:007?nested.x=1":              a + " " + b,
		"stomp://[::1]:5/":         "stomp://[::1]:5",
		"":                         "",
		"failover:()":              "",
		"failover:(a":              "",
		"failover:(a)x":            "",
		"amqp://a":                 "",
		"::":                       "",
		"a:0":                      "",
		"a:65536":                  "",
		"a?timeout=-2":             "",
		"a?timeout=1s":             "",
		"a?randomise=true":         "",
		"a?backOffMultiplier=NaN":  "",
		"stomp://user:secret@a:1/": "",
	} {
		brokers, err := Brokers(text)
		if want == "" {
			if !errors.Is(err, ErrBadURL) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q: got %v, want a refusal with no password", text, err)
			}
		} else if got := strings.Join(brokers, " "); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestURLOptions(t *testing.T) {
	p, err := parseURL("failover:(a,b)?randomize=false&priorityBackup=true&timeout=3000&maxReconnectAttempts=4" +
		"&initialReconnectDelay=100&maxReconnectDelay=1000&backOffMultiplier=3")
	a, b := endpoint{address: "a:61613"}, endpoint{address: "b:61613"}
	want := plan{
		endpoints: []endpoint{a, b}, priority: []endpoint{a}, timeout: 3 * time.Second, attempts: 4, startupAttempts: 4,
		initialDelay: 100 * time.Millisecond, maxDelay: time.Second, multiplier: 3,
	}
	if err != nil || !reflect.DeepEqual(p, want) {
		t.Fatalf("got %+v, %v", p, err)
	}
	for failures, millis := range map[int]int64{0: 100, 1: 300, 2: 900, 3: 1000, 1 << 30: 1000} {
		if got := p.delay(failures).Milliseconds(); got != millis {
			t.Errorf("after %d failures the pause is %d ms, want %d", failures, got, millis)
		}
	}
	if p, _ = parseURL("a?useExponentialBackOff=false"); p.delay(9) != p.delay(0) {
		t.Errorf("the pause grows to %s", p.delay(9))
	}
}

func TestOrderOfAttempts(t *testing.T) {
	p, _ := parseURL("failover:(a,b,c,d)?priorityBackup=true&priorityURIs=c")
	c, seconds := &Client{plan: p}, map[endpoint]bool{}
	for range 200 {
		order := c.candidates(&p.endpoints[0])
		if seconds[order[1]] = true; order[0] != p.endpoints[2] || order[3] != p.endpoints[0] {
			t.Fatalf("got %v, want the priority first and the lost one last", order)
		}
	}
	if len(seconds) != 2 {
		t.Errorf("the others are not shuffled: %v", seconds)
	}
}

func FuzzURL(f *testing.F) {
	f.Add("failover:(stomp://a:61613,ssl://[::1]:2?x=1)?randomize=false&timeout=5&priorityBackup=true&priorityURIs=a%2Cb")
	f.Add("a,b:1?initialReconnectDelay=0&maxReconnectDelay=2147483647&backOffMultiplier=1e3")
	f.Add("stomp://[fe80::1%25eth0]:1")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseURL(text)
		if err != nil {
			if !errors.Is(err, ErrBadURL) {
				t.Fatal(err)
			}
			return
		}
		if len(p.endpoints) == 0 || p.delay(0) <= 0 || p.delay(5000) < p.delay(0) {
			t.Fatalf("accepted %+v", p)
		}
		for _, e := range p.endpoints {
			if again, err := parseURL(e.String()); err != nil || len(again.endpoints) != 1 || again.endpoints[0] != e {
				t.Fatalf("%s reads back as %v, %v", e, again.endpoints, err)
			}
		}
	})
}
