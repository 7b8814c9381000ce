package memory

import (
	"context"

	"baton/lock"
	"baton/persistence"
)

// New returns the Adapter for persistent="false". It has no lock, so it is master at once.
func New() persistence.Adapter { return adapter{} }

type adapter struct{}

func (adapter) Acquire(ctx context.Context) (persistence.Store, lock.Term, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	return NewStore(), lock.NewTenure(1, false, nil), nil
}
