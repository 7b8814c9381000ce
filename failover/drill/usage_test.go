package drill

import (
	"fmt"
	"strings"
	"testing"
)

func TestALeakIsToldFromNoise(t *testing.T) {
	sample := func(goroutines int) usage {
		used := usage{}
		page := fmt.Sprintf("# HELP go_goroutines Count.\ngo_goroutines %d\nprocess_open_fds 9\nprocess_resident_memory_bytes 2.5e+07\n", goroutines)
		if err := used.add(page); err != nil {
			t.Fatal(err)
		}
		return used
	}
	for _, c := range []struct {
		middle, last []usage
		leaks        bool
	}{
		{[]usage{sample(80), sample(90), sample(85)}, []usage{sample(95), sample(900), sample(80)}, false},
		{[]usage{sample(80), sample(110), sample(140)}, []usage{sample(170), sample(200), sample(230)}, true},
	} {
		report := Report{Levels: levels(c.middle, c.last)}
		for _, level := range report.Levels {
			if level.Grows() != (c.leaks && level.Resource == "goroutines") {
				t.Errorf("wrong verdict on %+v", level)
			}
		}
		if text := report.String(); strings.Contains(text, "GROWS") != c.leaks {
			t.Errorf("got:\n%s", text)
		}
	}
}

func TestAMissingMetricIsNotTakenForZero(t *testing.T) {
	if err := (usage{}).add("404 page not found\n"); err == nil {
		t.Error("no error")
	}
}
