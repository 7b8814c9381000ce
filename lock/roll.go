package lock

import "context"

// Roll is where the nodes of a group tell each other of themselves, beside the lock that they share.
// It serves operators and planned handovers; no election or fence rests on it. An entry may outlive
// its node. Keys are letters and digits. The methods are safe for concurrent use, and do not retry.
type Roll interface {
	// Describe names the lock for an operator, with no secret.
	Describe() string
	// Enter sets the entry under a key, or with nil removes it.
	Enter(ctx context.Context, key string, entry []byte) error
	// Entries returns all entries by key.
	Entries(ctx context.Context) (map[string][]byte, error)
}
