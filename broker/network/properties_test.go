package network

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
)

func TestSettingsReachTheFarEnd(t *testing.T) {
	names := rapid.StringMatching(`[a-z=:#!\\${}ü😀*>][a-z .=\\ü😀]{0,5}[a-z>]`)
	destinations := rapid.Custom(func(t *rapid.T) message.Destination {
		return message.Destination{Kind: message.DestinationKind(rapid.IntRange(1, 4).Draw(t, "kind")), Name: names.Draw(t, "name")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := DefaultOptions()
		want.Duplex, want.Name = true, rapid.String().Draw(t, "name")
		want.Conduit, want.MessageTTL = rapid.Bool().Draw(t, "conduit"), rapid.IntRange(-1, 9).Draw(t, "ttl")
		want.Excluded = rapid.SliceOfN(destinations, 1, 3).Draw(t, "excluded")
		if got, err := parseProperties(want.properties()); err != nil || !reflect.DeepEqual(*got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add("#Tue Jan 05\nname=hub\nprefetchSize=0\nexcludedDestinations=[queue\\://a?x\\=1, topic\\://\\uD83D\\uDE00]\n")
	f.Add("messageTTL=many\nname=\\u12")
	f.Fuzz(func(t *testing.T, text string) {
		if o, err := parseProperties(text); err == nil && (o.Prefetch < 1 || o.advisories().Name == "") {
			t.Errorf("%q gives %+v", text, o)
		}
	})
}
