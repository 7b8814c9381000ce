package message

import "testing"

func TestOnePatternAgainstAnother(t *testing.T) {
	for _, c := range []struct {
		pattern, other string
		covers, meets  bool
	}{
		{"a.b", "a.b", true, true},
		{"a.*", "a.b", true, true},
		{"a.*", "a.*", true, true},
		{"a.>", "a.*.>", true, true},
		{"a.>", "a", true, true},
		{"a.*", "a.>", false, true},
		{"a.*.>", "a.>", false, true},
		{"a.b", "a.*", false, true},
		{"a.b", "a.>", false, false},
		{"a.>", "b.*", false, false},
	} {
		pattern, other := NewQueue(c.pattern), NewQueue(c.other)
		if pattern.Covers(other) != c.covers || pattern.Meets(other) != c.meets {
			t.Errorf("%s and %s: covers is %v and meets is %v", c.pattern, c.other, pattern.Covers(other), pattern.Meets(other))
		}
	}
}
