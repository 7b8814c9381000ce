package connector

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const throttlePeriod = 10 * time.Second

// throttle keeps a flood of bad connections from flooding the log.
type throttle struct {
	log  hclog.Logger
	text string
	// most is the number of lines in a throttlePeriod.
	most int

	mutex           sync.Mutex
	since           time.Time
	logged, omitted int
}

// warn logs a line, or else counts it for the next one to mention.
func (t *throttle) warn(args ...any) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if time.Since(t.since) >= throttlePeriod {
		t.since, t.logged = time.Now(), 0
	}
	if t.logged == t.most {
		t.omitted++
		return
	}
	if t.omitted > 0 {
		args = append(args, "omitted", t.omitted)
	}
	t.logged, t.omitted = t.logged+1, 0
	t.log.Warn(t.text, args...)
}
