package jolokia

import (
	"encoding/json/v2"
	"iter"
	"slices"
	"testing"
)

func shop(*Pattern) iter.Seq[Bean] {
	root := Name{Domain: "shop"}.With("type", "Till")
	return slices.Values([]Bean{
		{root, func() map[string]any {
			return map[string]any{"Open": false, "Lanes": func() any { return []any{root.With("lane", "a/b!").Link()} }}
		}},
		{root.With("lane", "a/b!"), func() map[string]any { return map[string]any{"Waiting": 0, "Name": ""} }},
	})
}

func TestAnswers(t *testing.T) {
	for path, want := range map[string]any{
		"/read/shop:type=Till/Open":                `false`,
		"/read/shop:type=Till/Open/":               `false`,
		"/read/shop:type=Till/Lanes/0/objectName":  `"shop:lane=a/b!,type=Till"`,
		"/READ/shop:type=Till,lane=a!/b!!/Waiting": `0`,
		"/read/shop:lane=a!/b!!,type=Till":         `{"Name":"","Waiting":0}`,
		"/read/shop:lane=a?b*,type=Till/Waiting":   `{"shop:lane=a/b!,type=Till":{"Waiting":0}}`,
		"/read/s*:type=Till,*/Open,Waiting":        `{"shop:lane=a/b!,type=Till":{"Waiting":0},"shop:type=Till":{"Open":false}}`,
		"/search/shop:type=*":                      `["shop:type=Till"]`,
		"/search/*:*":                              `["shop:type=Till","shop:lane=a/b!,type=Till"]`,
		"/search/sho.:type=*":                      `[]`,
		"/read/shop:type=Till/Open,Shut":           404,
		"/read/shop:type=Till/Lanes/1":             404,
		"/read/shop:*/Shut":                        404,
		"/read/shop:type=till":                     404,
		"/read/shop":                               400,
		"/read/shop:type=Till,type=Till":           400,
		"/write/shop:type=Till/Open/true":          403,
	} {
		response := Registry(shop).Answer(ParsePath(path))
		var got any = response.Status
		if value, err := json.Marshal(response.Value, json.Deterministic(true)); err == nil && response.Status == 200 {
			got = string(value)
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

func FuzzRequests(f *testing.F) {
	f.Add("/read/s*:type=Till,*/Open,Waiting/x")
	f.Add(`[{"type": "read", "mbean": "shop:type=Till", "attribute": ["Open", 1], "config": {"ignoreErrors": {}}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		requests, _, _ := ParseBody([]byte(text))
		for _, request := range append(requests, ParsePath(text)) {
			if r := Registry(shop).Answer(request); (r.Status == 200) != (r.Value != nil) || (r.Status == 200) != (r.Error == "") {
				t.Fatalf("the answer has neither a value nor an error, or both: %+v", r)
			}
		}
	})
}
