package xstream

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// The expected documents in this file are what ActiveMQ 5.17.2 wrote, with map entries sorted.

func TestMapAsActiveMQWritesIt(t *testing.T) {
	for _, c := range []struct {
		entries map[string]any
		format  Format
		want    string
	}{
		{nil, XML, `<map/>`},
		{nil, JSON, `{"map":""}`},
		{map[string]any{"a": "b"}, JSON, `{"map":{"entry":{"string":["a","b"]}}}`},
		{map[string]any{"a": "\"<&'\r", "n": nil}, XML, "<map>\n  <entry>\n    <string>a</string>\n    <string>&quot;&lt;&amp;&apos;&#xd;</string>\n" +
			"  </entry>\n  <entry>\n    <string>n</string>\n    <null/>\n  </entry>\n</map>"},
		{map[string]any{"c": message.Char('x'), "d": 1e10, "d2": 2.0, "li": []any{int32(1), int32(2), "a"}, "n": "123", "nul": nil, "tt": "true"}, JSON,
			`{"map":{"entry":[{"string":"c","char":"x"},{"string":"d","double":1.0E10},{"string":"d2","double":2},` +
				`{"string":"li","list":{"int":[1,2],"string":"a"}},{"string":["n",123]},{"string":"nul","null":""},{"string":["tt",true]}]}}`},
	} {
		body := message.NewProperties(c.entries)
		if got, err := Map(body, c.format); err != nil || string(got) != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
		if got, err := ParseMap([]byte(c.want), c.format); err != nil || !bytes.Equal(got, body) {
			t.Errorf("%s parsed as %q, %v; want %q", c.want, got, err, body)
		}
	}
}

func TestMapRoundTrip(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[ -~é世😀\r\n\t]*`), rapid.StringMatching(`-?[0-9]{0,20}\.?[0-9]{0,3}`))
	value := rapid.OneOf(text.AsAny(), rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(),
		rapid.Int64().AsAny(), rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.SliceOf(rapid.Byte()).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.MapOf(text, rapid.OneOf(value, rapid.MapOf(text, value).AsAny())).Draw(t, "entries")
		body, format := message.NewProperties(entries), Format(rapid.Bool().Draw(t, "json"))
		document, err := Map(body, format)
		if err != nil {
			t.Fatal(err)
		}
		if parsed, err := ParseMap(document, format); err != nil || !bytes.Equal(parsed, body) {
			t.Fatalf("%s parsed as %q, %v; want %q", document, parsed, err, body)
		}
	})
}

func TestParseMapAcceptsOtherSpellings(t *testing.T) {
	want := message.NewProperties(map[string]any{"n": int32(3)})
	for document, format := range map[string]Format{
		`{"map":[{"entry":[{"int":"3","string":"n"}]}]}`: JSON,
		"\uFEFF<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<linked-hash-map><entry><string>n</string><int> 3 </int></entry></linked-hash-map>\r\n": XML,
	} {
		if got, err := ParseMap([]byte(document), format); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s parsed as %q, %v", document, got, err)
		}
	}
}

var badDocuments = map[string]Format{
	``: JSON, ` `: XML, `{"a":1}`: JSON, `{"map":""} {"map":""}`: JSON, `<map/><map/>`: XML, `<map>`: XML, `<string>x</string>`: XML,
	`{"map":{"entry":{"string":"n","int":"x"}}}`: JSON, `{"map":{"entry":{"string":"n","byte":300}}}`: JSON,
	`{"map":{"entry":{"int":[1,2]}}}`: JSON, `{"map":{"entry":{"string":"n","java.net.URL":"x"}}}`: JSON,
	`<!DOCTYPE map [<!ENTITY e "x">]><map><entry><string>a</string><string>&e;</string></entry></map>`: XML,
	strings.Repeat("<list>", 1000): XML, strings.Repeat("[", 1000): JSON,
}

func TestParseMapRefuses(t *testing.T) {
	for document, format := range badDocuments {
		if body, err := ParseMap([]byte(document), format); err == nil {
			t.Errorf("%.60s parsed as %q", document, body)
		}
	}
}

func FuzzParseMap(f *testing.F) {
	f.Add([]byte(`{"map":{"entry":[{"string":["a","b"]},{"string":"l","list":{"char":"x"}}]}}`), true)
	for document, format := range badDocuments {
		f.Add([]byte(document), bool(format))
	}
	f.Fuzz(func(t *testing.T, document []byte, json bool) {
		if body, err := ParseMap(document, Format(json)); err == nil {
			if _, err := Map(body, Format(json)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAdvisoryAsActiveMQWritesIt(t *testing.T) {
	id := openwire.ConsumerID{Connection: "ID:vm:3", Session: -1, Value: 1}
	for want, data := range map[string]any{
		`{"ConsumerInfo":{"commandId":0,"responseRequired":false,"consumerId":{"connectionId":"ID:vm:3","sessionId":-1,"value":1},` +
			`"destination":{"@class":"ActiveMQQueue","string":"adv","null":""},"prefetchSize":1000,"maximumPendingMessageLimit":0,` +
			`"browser":false,"dispatchAsync":false,"selector":"a=1","noLocal":false,"exclusive":false,"retroactive":false,"priority":0,` +
			`"optimizedAcknowledge":false,"noRangeAcks":false}}`: &openwire.ConsumerInfo{
			ConsumerID: id, Destination: message.NewQueue("adv"), PrefetchSize: 1000, Selector: "a=1"},
		`{"RemoveInfo":{"commandId":0,"responseRequired":false,"objectId":{"@class":"ConsumerId","connectionId":"ID:vm:3",` +
			`"sessionId":-1,"value":1},"lastDeliveredSequenceId":-2}}`: &openwire.RemoveInfo{ObjectID: id, LastDeliveredSequenceID: -2},
	} {
		if got := Advisory(data, JSON); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	got := string(Advisory(&openwire.ConnectionInfo{UserName: "ann", Password: "secret"}, XML))
	if !strings.Contains(got, "\n  <userName>ann</userName>\n") || strings.Contains(got, "secret") {
		t.Errorf("expected the user and no password in %s", got)
	}
}
