package selector_test

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/protocol/message"
	"baton/protocol/selector"
)

var comparisons = flag.Int("selectors", 6000, "how many random selectors to compare with ActiveMQ")

// generator makes selectors and messages. It keeps clear of the departures that docs/selectors.md
// lists, which TestMatches covers.
type generator struct {
	*rand.Rand
	convertStrings bool
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var (
	someNumbers = []any{int32(0), int32(1), int32(-7), int32(10), int32(math.MaxInt32), int64(10), int64(1 << 40), int64(math.MinInt64),
		float32(1), float32(10.5), 0.0, 10.0, 10.5, -1e300, 1e-5, math.NaN(), math.Inf(1)}
	someStrings = []any{"", "a", "ab", "abab", "a%b", "a_", "a!b", "a\nb", "é😀b", "it's", "a,b,,", "10", "+1", "10.5", " 10.5d", "1e1", "NaN", "inf", "1_0", "1099511627776", "TRUE", "false"}
	someOthers  = []any{true, false, nil, message.Char('a')}
)

func (g generator) message(number int) *message.Message {
	values := map[string]any{}
	for name, choices := range map[string][]any{
		"n": someNumbers, "m": someNumbers, "s": someStrings, "t": someStrings, "flag": {true, false},
		"small": {int8(1), int8(-7), int16(10), int16(300)}, "x": pick(g, someNumbers, someStrings, someOthers),
	} {
		if g.IntN(6) > 0 {
			values[name] = pick(g, choices...)
		}
	}
	m := &message.Message{Properties: message.NewProperties(values), Destination: message.NewQueue("a"),
		Priority: uint8(number % 10), Persistent: number%2 == 0, Timestamp: int64(number)}
	if number%4 == 0 {
		m.Type = "ab"
	}
	return m
}

func (g generator) name() string {
	return pick(g, "n", "s", "t", "x", "flag", "absent", "JMSType", "JMSDeliveryMode", "JMSDestination", "JMSRedelivered", "JMSReplyTo", "JMSXGroupSeq")
}

func (g generator) text() string {
	return "'" + strings.ReplaceAll(pick(g, append(someStrings, "PERSISTENT", "queue://a", "a10.5", "a1.0E-5")...).(string), "'", "''") + "'"
}

func (g generator) number(depth int) string {
	switch choice := g.IntN(6); {
	case depth > 0 && choice == 0:
		return g.number(depth-1) + pick(g, " + ", " - ", "*", " / ", " % ") + g.number(depth-1)
	case depth > 0 && choice == 1:
		return pick(g, "-", "+", "") + "(" + g.number(depth-1) + ")"
	case choice < 4:
		return pick(g, "n", "m", "JMSPriority", "JMSTimestamp", "JMSXDeliveryCount", "absent")
	}
	return pick(g, "0", "1", "7", "10", "10L", "012", "0xA", "10.", "10.5", ".5", "1e1", "1.05E+1", "2147483647", "1099511627776", "-9223372036854775808")
}

func (g generator) operand() string {
	if !g.convertStrings && g.IntN(10) == 0 {
		return pick(g, "s", "'a'") + " + " + pick(g, "t", "n", "flag")
	}
	return pick(g, g.name(), g.name(), g.text(), g.number(2), g.number(0))
}

func (g generator) pattern() string {
	var pattern string
	for range g.IntN(5) {
		pattern += pick(g, "a", "b", "ab", "%", "%", "_", "!", "!%", ".", "é")
	}
	return "'" + pattern + "'" + pick(g, "", " ESCAPE '!'")
}

func (g generator) condition(depth int) string {
	not := pick(g, "", "", " NOT")
	if depth > 0 && g.IntN(3) > 0 {
		left, right := g.condition(depth-1), g.condition(depth-1)
		return pick(g, left+" AND "+right, left+" or "+right, "NOT ("+left+")", "("+left+") /* c */", "("+left+") = ("+right+")", "("+left+") IS NULL")
	}
	return pick(g,
		g.operand()+pick(g, " = ", "<>")+g.operand(),
		pick(g, g.operand(), "small")+pick(g, " < ", "<=", " > ", " >= ", " = ")+g.number(1),
		g.operand()+pick(g, " < ", " >= ")+g.operand(),
		g.operand()+not+" BETWEEN "+g.number(1)+" AND "+g.number(1),
		g.name()+not+" LIKE "+g.pattern(),
		pick(g, "s", "t")+not+" like "+g.pattern(),
		g.name()+not+" IN ("+g.text()+", "+g.text()+")",
		g.operand()+" IS"+not+" NULL",
		pick(g, g.name(), "TRUE", "false", "NULL", g.name()+" = TRUE", g.name()+" <> FALSE", g.number(0), "n = NULL"),
		pick(g, "REGEX('^a.*b$', s)", "REGEX('0\\.5', n)", "INLIST(SPLIT(s, ','), t)", "INLIST(SPLIT(s, 'b', 2), 'ab')",
			"INLIST(MAKELIST(1, 'a', 10.5), x)", "REPLACE(s, '(a)(b)', '$2\\$$1') = 'b$a'", "REPLACE(s, 'b', '') = t"),
	)
}

func TestRandomSelectorsAgreeWithActiveMQ(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
	var input, log bytes.Buffer
	messages := make([]*message.Message, 40)
	for i := range messages {
		messages[i] = g.message(i)
		fmt.Fprintf(&input, "message %x\n", []byte(messages[i].Properties))
	}
	selectors := make([]string, *comparisons)
	for i := range selectors {
		g.convertStrings = i%2 == 0
		if selectors[i] = g.condition(i % 3); g.convertStrings {
			selectors[i] = selector.ConvertStrings + selectors[i]
		}
		fmt.Fprintf(&input, "selector %x\n", selectors[i])
	}
	oracle := exec.Command("java", peer.QuickJVM("-cp", testenv.DebianActiveMQ(t), "testdata/Oracle.java")...)
	oracle.Stdin, oracle.Stderr = &input, &log
	output, err := oracle.Output()
	answers := strings.Fields(string(output))
	if err != nil || len(answers) != len(selectors) {
		t.Fatalf("ActiveMQ gave %d answers: %v\n%s", len(answers), err, &log)
	}

	verdicts := map[rune]int{}
	for i, text := range selectors {
		s, err := selector.Parse(text)
		if refused := answers[i] == "refused"; refused || err != nil {
			if refused != (err != nil) {
				t.Errorf("%q: ActiveMQ says %s, Baton %v", text, answers[i], err)
			}
			continue
		}
		for j, verdict := range answers[i] {
			verdicts[verdict]++
			if got := s.Matches(messages[j], j%3); verdict != 'X' && got != (verdict == 'T') {
				t.Errorf("%q on message %d: ActiveMQ says %c, Baton %v\n%s", text, j, verdict, got, describe(messages[j]))
				break
			}
		}
	}
	t.Logf("ActiveMQ matched %d times, did not match %d times and threw %d times", verdicts['T'], verdicts['F'], verdicts['X'])
	if verdicts['T'] < len(selectors) || verdicts['X'] > verdicts['T'] {
		t.Error("too few of the comparisons were meaningful")
	}
}

func describe(m *message.Message) (text string) {
	for name, value := range m.Properties.All() {
		text += fmt.Sprintf(" %s=%T(%#v)", name, value, value)
	}
	return text
}
