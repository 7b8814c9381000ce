// Package stomp_test drives real Baton processes over STOMP, with the conformance cases and with
// unmodified client libraries.
package stomp_test

import (
	"testing"

	"baton/internal/testenv"
	"baton/test/stomp/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster().STOMP)
}
