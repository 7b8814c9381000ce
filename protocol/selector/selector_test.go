package selector_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
	"baton/protocol/selector"
)

const stomp = selector.ConvertStrings

var order = &message.Message{
	ID:          message.ID{Producer: message.ProducerID{Connection: "ID:host-1", Session: 2, Value: 3}, Sequence: 4},
	Destination: message.NewQueue("orders"), ReplyTo: message.NewTopic("replies"),
	Timestamp: 1700000000000, Expiration: 5, BrokerInTime: 6, Priority: 7, Persistent: true,
	CorrelationID: "c1", Type: "order", GroupID: "g", GroupSequence: 8,
	Extra: &message.Extra{UserID: "ann", BrokerPath: []string{"a", "b"}},
	Properties: message.NewProperties(map[string]any{
		"colour": "red", "n": "9", "price": "10.5", "urgent": "true", "größe": "é😀", "sku": "AB-100%",
		"count": int32(1000), "tiny": int8(5), "ratio": float32(0.5), "flag": true,
	}),
}

var verdicts = map[string]bool{
	"  ":                                   true,
	stomp:                                  true,
	"colour = 'red' AND count > 999":       true,
	"COLOUR = 'red'":                       false,
	"absent = 1 OR flag":                   true,
	"NOT (absent = 1)":                     false,
	"NOT (absent = 1 AND FALSE)":           true,
	"absent NOT IN ('a')":                  false,
	"count / 16 = 62.5":                    true,
	"count * 3000000 < 0":                  true,
	"sku LIKE 'A_-%!%' ESCAPE '!'":         true,
	"größe LIKE '__'":                      true,
	"count = 1000 -- a comment\n AND flag": true,
	"count = 998 --2":                      true,
	"n = 9":                                false,
	stomp + "n = 9 AND urgent = TRUE":      true,
	stomp + "price > 10.0":                 true,
	stomp + "price > 10":                   false,

	"JMSMessageID = 'ID:host-1:2:3:4' AND JMSCorrelationID = 'c1' AND JMSType = 'order'":  true,
	"JMSDestination = 'queue://orders' AND JMSReplyTo = 'topic://replies'":                true,
	"JMSDeliveryMode = 'PERSISTENT' AND JMSPriority = 7 AND JMSTimestamp = 1700000000000": true,
	"JMSExpiration = 5 AND JMSActiveMQBrokerInTime = 6 AND JMSRedelivered":                true,
	"JMSXDeliveryCount = 3 AND JMSXGroupID = 'g' AND JMSXGroupSeq = 8":                    true,
	"JMSXUserID = 'ann' AND JMSActiveMQBrokerPath = '[a, b]'":                             true,
	"JMSXProducerTXID IS NULL AND NOT JMSXGroupFirstForConsumer":                          true,

	// Here ActiveMQ answers otherwise, or throws.
	stomp + "n + 1 > 11":                    false,
	stomp + "n + 1 = 10 AND -n * 2 = -18":   true,
	stomp + "n + price = 19.5":              true,
	stomp + "n + '1' = '91'":                true,
	stomp + "TRUE = urgent":                 true,
	"NOT colour = 'blue'":                   true,
	"NOT colour IS NULL":                    true,
	"NOT colour IN ('blue')":                true,
	"5 = tiny AND -tiny = -5":               true,
	"0.5 = ratio":                           true,
	"colour * 2 > 1 OR flag":                true,
	"NOT INLIST(SPLIT(absent, ','), 'red')": false,
}

func mustParse(t testing.TB, text string) *selector.Selector {
	t.Helper()
	s, err := selector.Parse(text)
	if err != nil {
		t.Fatalf("%.100q: %v", text, err)
	}
	return s
}

func TestMatches(t *testing.T) {
	for text, want := range verdicts {
		s := mustParse(t, text)
		if got := s.Matches(order, 2); got != want {
			t.Errorf("%q gives %v", text, got)
		}
		if s != nil && s.String() != text {
			t.Errorf("%q prints as %q", text, s)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a = = 1":                   `character 5 of the selector: expected a value but found "="`,
		stomp + "é = 1 b":           `character 7 of the selector: expected an operator or the end but found "b"`,
		"a = 'x":                    "no closing quote",
		`a = "x"`:                   "single quotes",
		"a != 1":                    "write <>",
		"a = NULL":                  "IS NULL",
		"a > 'x'":                   "only numbers",
		"a + 1":                     "expected a condition",
		"a IN (1)":                  "a string in single quotes",
		"a NOT 1":                   "LIKE, IN or BETWEEN",
		"(a = 1":                    "expected ) but found the end",
		"a = 09":                    "octal",
		"a = 9223372036854775808":   "64-bit",
		"a LIKE 'x' ESCAPE ''":      "one character",
		"XPATH '//a'":               "XPATH selectors are not supported",
		"a = 1 or xquery '//a'":     "XQUERY selectors are not supported",
		"LOWER(a) = 'x'":            "unknown function",
		"REGEX(a)":                  "cannot take 1 arguments",
		"REGEX('(?=a)', a)":         "unsupported Perl syntax",
		"a = '\xff'":                "UTF-8",
		strings.Repeat("(", 1<<20):  "nested more than 1000 deep",
		strings.Repeat("-", 1<<20):  "nested more than 1000 deep",
		strings.Repeat("a+", 1<<19): "nested more than 1000 deep",
		strings.Repeat("a", 2<<20):  "the limit is 1048576",

		"a LIKE '" + strings.Repeat("_", 4097) + "'": "the limit is 4096",
	} {
		if _, err := selector.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

func TestLargeSelectorsWithinTheLimits(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("count = 1 OR ", 50000) + "flag",
		"colour IN (" + strings.Repeat("'blue', ", 100000) + "'red')",
		strings.Repeat("(", 900) + "flag" + strings.Repeat(" OR FALSE)", 900),
		strings.Repeat("REPLACE(", 100) + "colour" + strings.Repeat(", '.', '$0$0$0')", 100) + " IS NULL",
	} {
		if !mustParse(t, text).Matches(order, 0) {
			t.Errorf("%.40q does not match", text)
		}
	}
}

func TestLikeDoesNotBacktrack(t *testing.T) {
	m := &message.Message{Type: strings.Repeat("a", 60000)}
	if mustParse(t, "JMSType LIKE '"+strings.Repeat("%a_", 1000)+"%b'").Matches(m, 0) {
		t.Error("matched a text with no b")
	}
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[aé%_]{0,6}`).Draw(t, "pattern")
		s, err := selector.Parse("JMSType LIKE '" + pattern + "'")
		if err != nil {
			t.Fatal(err)
		}
		model := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[aé]{1,7}`), 20, 20).Draw(t, "texts") {
			if got := s.Matches(&message.Message{Type: text}, 0); got != model.MatchString(text) {
				t.Fatalf("%q LIKE %q gives %v", text, pattern, got)
			}
		}
	})
}

var usual = []string{
	"colour = 'red'",
	"count BETWEEN 500 AND 2000 AND ratio < 1 AND flag",
	"JMSPriority > 8 OR JMSType IN ('invoice', 'order')",
	"sku LIKE 'A_-%0%' AND absent IS NULL",
	stomp + "n + 1 > 5 AND price <= 10.5 AND NOT (colour = 3)",
}

func TestUsualSelectorsDoNotAllocate(t *testing.T) {
	for _, text := range usual {
		s, matched := mustParse(t, text), false
		if allocations := testing.AllocsPerRun(10, func() { matched = s.Matches(order, 0) }); allocations > 0 || !matched {
			t.Errorf("%q: %v allocations, matched %v", text, allocations, matched)
		}
	}
}

func BenchmarkMatches(b *testing.B) {
	for _, text := range usual {
		s := mustParse(b, text)
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				s.Matches(order, 0)
			}
		})
	}
}

// FuzzParse also checks that a selector and its inverse never both match.
func FuzzParse(f *testing.F) {
	for text := range verdicts {
		f.Add(text)
	}
	f.Add("REGEX(colour, REPLACE(sku, '(A)', '$1\\$')) OR INLIST(MAKELIST(1, ratio), SPLIT(n, '', 2))")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := selector.Parse(text)
		if err != nil || s == nil {
			return
		}
		inverse, err := selector.Parse("NOT (" + text + ")")
		if matches := s.Matches(order, 1); matches && err == nil && inverse.Matches(order, 1) {
			t.Errorf("%q matches, and so does its inverse", text)
		}
	})
}
