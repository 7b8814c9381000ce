package message

import (
	"bytes"
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func anyValue(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(),
		rapid.Int64().AsAny(), rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
		rapid.SampledFrom([]any{Char('é'), []byte{}, []byte{0, 255}, strings.Repeat("long😀", 9000)}),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(anyValue(depth-1), 1, 3).AsAny(), anyMap(depth-1).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func anyMap(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(rapid.String(), anyValue(depth), 0, 5)
}

func TestPropertiesBehaveLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyMap(2).Draw(t, "values")
		p := NewProperties(model)
		original := bytes.Clone(p)
		added, removed, value := rapid.String().Draw(t, "added"), rapid.String().Draw(t, "removed"), anyValue(1).Draw(t, "value")
		changed := p.With(added, value).Without(removed)
		model[added] = value
		delete(model, removed)
		if err := changed.Validate(); err != nil || !reflect.DeepEqual(maps.Collect(changed.All()), model) {
			t.Fatalf("got %v, %v; want %v", maps.Collect(changed.All()), err, model)
		}
		for name, want := range model {
			if got, ok := changed.Get(name); !ok || !reflect.DeepEqual(got, want) || !changed.HasPrefix(name[:len(name)/2]) {
				t.Fatalf("%q: got %v, want %v", name, got, want)
			}
		}
		if changed.Has(removed) || !bytes.Equal(p, original) {
			t.Fatal("a removed name is still there, or the original has changed")
		}
	})
}

func TestStringsAreWrittenAsJavaReadsThem(t *testing.T) {
	const modified = "\xed\xa0\xbd\xed\xb8\x80"
	got := NewProperties(map[string]any{"a": "😀", "😀": []any{"😀"}})
	want := "\x00\x00\x00\x02\x00\x01a\x09\x00\x04😀\x00\x06" + modified + "\x0c\x00\x00\x00\x01\x09\x00\x06" + modified
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if value, _ := Properties("\x00\x00\x00\x01\x00\x01a\x09\x00\x0b" + modified + "\xc0\x80\xed\xa0\xbd").Get("a"); value != "😀\x00?" {
		t.Errorf("what Java wrote reads as %q", value)
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	buffer := make(Properties, 0, 64)
	allocations := testing.AllocsPerRun(10, func() {
		p := buffer.AppendString([]byte("region"), []byte("north")).Append("n", int16(-3))
		region, _ := p.Find("region")
		text, _ := region.Text()
		n, _ := p.Find("n")
		if kind, integer, _ := n.Number(); string(text) != "north" || kind != reflect.Int16 || integer != -3 || p.HasPrefix("AMQ_") {
			t.Fatalf("got %q and %v %d", text, kind, integer)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestMalformedProperties(t *testing.T) {
	const one = "\x00\x00\x00\x01\x00\x01a"
	for want, cases := range map[string][]string{
		"past the end":       {"\x00", "\x7f\xff\xff\xff", "\x00\x00\x00\x01\xff\xff", one, one + "\x06\x00", one + "\x09\x00", one + "\x0a\xff\xff\xff\xff", one + "\x0c\x7f\xff\xff\xff"},
		"unknown value type": {one + "\x0e"},
		"nest deeper":        {one + strings.Repeat("\x0c\x00\x00\x00\x01", 10_000) + "\x00"},
	} {
		for _, data := range cases {
			if err := Properties(data).Validate(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q: got %v, want %q", data, err, want)
			}
		}
	}
}

func TestValuesPrintAsInJava(t *testing.T) {
	for want, value := range map[string]any{
		"1.0": 1.0, "-0.0": math.Copysign(0, -1), "0.001": 0.001, "1.0E-4": 0.0001, "9999999.0": 9999999.0, "1.25E7": 1.25e7,
		"0.1": float32(0.1), "-Infinity": math.Inf(-1), "NaN": math.NaN(), "é": Char('é'), "-3": int8(-3), "true": true,
		"{a=[1, null], b=x}": map[string]any{"b": "x", "a": []any{int32(1), nil}},
	} {
		if got := string(AppendValueText(nil, value)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzProperties checks that any bytes can be read and changed, and that a change is well formed.
func FuzzProperties(f *testing.F) {
	f.Add([]byte(NewProperties(map[string]any{"a": "é", "b": []any{1.5, []byte{1}, map[string]any{"c": Char(1)}}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, value := range Properties(data).All() {
			AppendValueText(nil, value)
		}
		changed := Properties(data).With("a", int32(7))
		if value, _ := changed.Get("a"); value != int32(7) || changed.Validate() != nil {
			t.Fatalf("got %v, %v", value, changed.Validate())
		}
	})
}
