package message

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPatterns(t *testing.T) {
	for _, test := range []struct {
		pattern         string
		covers, ignores []string
	}{
		{"a.b", []string{"a.b"}, []string{"a", "a.b.c", "a.c"}},
		{"a.*", []string{"a.b"}, []string{"a", "a.b.c", "b.b"}},
		{"a.>", []string{"a", "a.b", "a.b.c"}, []string{"ab", "b.a"}},
		{"*.b.>", []string{"a.b", "a.b.c"}, []string{"b", "a.c"}},
		{"a*", []string{"a*"}, []string{"ab"}},
	} {
		pattern := NewQueue(test.pattern)
		for _, name := range slices.Concat(test.covers, test.ignores) {
			if got := pattern.Matches(NewQueue(name)); got != slices.Contains(test.covers, name) || pattern.Matches(NewTopic(name)) {
				t.Errorf("%s on %s: got %v, or it covers a topic", test.pattern, name, got)
			}
		}
		if want := test.covers[0] != test.pattern; pattern.IsPattern() != want {
			t.Errorf("%s: IsPattern is not %v", test.pattern, want)
		}
	}
}

func TestCompositeParts(t *testing.T) {
	got := NewQueue("a, topic://b,,a,temp-queue://c").Parts()
	if want := []Destination{NewQueue("a"), NewTopic("b"), {TempQueue, "c"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestIDsSurviveAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[ID]().Draw(t, "id")
		if got, ok := ParseID(want.String()); !ok || got != want {
			t.Fatalf("got %v, %v", got, ok)
		}
	})
	for _, text := range []string{"", "1:2:3", "ID:host:1:x:3"} {
		if id, ok := ParseID(text); ok {
			t.Errorf("%q was read as %v", text, id)
		}
	}
}

func TestEditingACloneLeavesTheOriginal(t *testing.T) {
	original := &Message{Extra: &Extra{UserID: "first"}}
	original.Clone().EditExtra().UserID = "second"
	new(Message).EditExtra().UserID = "third"
	if original.Extras().UserID != "first" || new(Message).Extras().UserID != "" {
		t.Error("an edit reached another message")
	}
}
