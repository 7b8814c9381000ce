package kahadb

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk/disktest"
)

func TestALongRebuildLogsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := agedDisk(t)
		var log strings.Builder
		options := simulated(d)
		options.Logger = hclog.New(&hclog.LoggerOptions{Output: &log})
		must(t, DiscardIndex(options))
		d.Intercept(func(call disktest.Call) error {
			if call.Op == disktest.Open && isJournal(call.Name) {
				time.Sleep(2 * progressInterval)
			}
			return nil
		})
		store := open(t, options)
		d.Intercept(func(disktest.Call) error { return nil })
		must(t, store.Close())
		for _, want := range []string{"rebuilding the index from the journal", "files_done=1", "files_done=2"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %q:\n%s", want, &log)
			}
		}
	})
}
