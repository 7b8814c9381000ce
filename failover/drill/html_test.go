package drill

import (
	"strings"
	"testing"
)

func TestThePageOfAFailedDrillKeepsTextAsText(t *testing.T) {
	const markup = "<script>x</script>"
	report := Report{Group: markup, Failure: markup, Rounds: []Round{{From: markup}}, Timeline: []Event{{Text: markup}}}
	var page strings.Builder
	if err := report.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); strings.Count(text, "&lt;script&gt;") != 4 || strings.Contains(text, markup) || !strings.Contains(text, "FAILED") {
		t.Error(text)
	}
}
