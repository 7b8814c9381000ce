package replicated

import (
	"slices"

	"baton/persistence/kahadb/journal"
)

// maxHistory bounds a history. A node that was away for more terms saves and copies everything.
const maxHistory = 1000

// era says where the journal ended when an epoch's master began to write.
type era struct {
	Epoch uint64           `json:"epoch"`
	Start journal.Position `json:"start"`
}

// history lists the masters that wrote a journal, oldest first.
type history []era

func (h history) epoch() uint64 {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].Epoch
}

// begin returns the history with one more era.
func (h history) begin(epoch uint64, end journal.Position) history {
	return append(slices.Clone(h[max(0, len(h)+1-maxHistory):]), era{epoch, end})
}

// sharedWith returns how far a journal with this history, which reaches end, agrees with the
// master's: to where the first of the two left the last era that both know.
func (h history) sharedWith(master history, end journal.Position) journal.Position {
	for mine, common := range slices.Backward(h) {
		theirs := slices.Index(master, common)
		if theirs < 0 {
			continue
		}
		for _, later := range []history{h[mine+1:], master[theirs+1:]} {
			if len(later) > 0 && later[0].Start.Compare(end) < 0 {
				end = later[0].Start
			}
		}
		return end
	}
	return journal.Position{}
}
