package selector_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
	"baton/protocol/selector"
)

func TestIndexMissesNoMatch(t *testing.T) {
	terms := rapid.SampledFrom([]string{
		"a = 'x'", "'5' = a", "a = 5", "b = 5", "b = 16777217", "a IN ('x', '5', 'x')", "a NOT IN ('x')", "a <> 5", "NOT a = 'x'",
		"a = 5.0", "a = b", "(a) = 5", "-a = 5", "a = 5 = FALSE", "b > 1", "JMSType = 'x'", "JMSPriority = 0", "a = 5 IS NULL",
	})
	values := rapid.SampledFrom([]any{
		nil, "x", "5", "+5", "5.0", "true", true, int8(5), int32(5), int64(-5), int64(16777217), float32(16777216), 5.0, message.Char(5),
	})
	rapid.Check(t, func(r *rapid.T) {
		var index selector.Index[int]
		selectors := map[int]*selector.Selector{}
		for i := range 20 {
			text := rapid.SampledFrom([]string{"", selector.ConvertStrings}).Draw(r, "prefix") + terms.Draw(r, "term")
			if joint := rapid.SampledFrom([]string{"", " AND ", " OR "}).Draw(r, "joint"); joint != "" {
				text += joint + terms.Draw(r, "second")
			}
			selectors[i] = mustParse(t, text)
			index.Add(selectors[i], i)
		}
		for _, i := range rapid.SliceOfDistinct(rapid.IntRange(0, 19), rapid.ID).Draw(r, "removed") {
			index.Remove(selectors[i], i)
			delete(selectors, i)
		}
		m := &message.Message{Type: "x", Properties: message.Properties(nil).With("a", values.Draw(r, "a")).With("b", values.Draw(r, "b"))}
		found := map[int]int{}
		for _, i := range slices.AppendSeq(slices.Clone(index.Rest()), index.Candidates(m)) {
			if found[i]++; found[i] > 1 || selectors[i] == nil {
				r.Fatalf("member %d was removed, or came twice", i)
			}
		}
		for i, s := range selectors {
			if s.Matches(m, 0) && found[i] == 0 {
				r.Fatalf("missed %s", s)
			}
		}
	})
}

func TestIndexSparesTheOthers(t *testing.T) {
	for _, form := range []string{"key = '%d'", "key = %d", "size > 0 AND key IN ('none', '%d')"} {
		var index selector.Index[int]
		for i := range 100 {
			index.Add(mustParse(t, selector.ConvertStrings+fmt.Sprintf(form, i)), i)
		}
		m := &message.Message{Properties: message.Properties(nil).With("key", "42")}
		if got := slices.AppendSeq(index.Rest(), index.Candidates(m)); !slices.Equal(got, []int{42}) {
			t.Errorf("%s: got %v", form, got)
		}
	}
}
