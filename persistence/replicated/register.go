package replicated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"baton/lock"
)

const (
	// callTimeout bounds one call to the coordinator.
	callTimeout = 5 * time.Second
	// retryInterval is the pause after one has failed.
	retryInterval = 50 * time.Millisecond
)

// refusal marks an error that waiting cannot cure.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func incurable(err error) bool {
	return errors.As(err, new(refusal)) || errors.Is(err, lock.ErrRefused) || errors.Is(err, lock.ErrLocked)
}

// register is the group's record at its coordinator.
type register struct{ lock.Coordinator }

func (r register) load(ctx context.Context) (current record, version int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, version, err := r.Load(ctx)
	if err != nil || version == 0 {
		return record{}, 0, err
	}
	if json.Unmarshal(data, &current) != nil || current.Cluster == "" {
		return record{}, 0, refusal{fmt.Errorf("the locker holds a record that is not a replicated group's: %.80q", data)}
	}
	return current, version, nil
}

func (r register) swap(ctx context.Context, version int64, next record) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return r.Swap(ctx, version, data)
}

func (r register) evict(ctx context.Context, epoch uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.Evict(ctx, epoch)
}

// update swaps in what change makes of the record, and tries until it knows that it has, change
// fails or ctx ends. A swap that seemed to fail may have succeeded, so change may see its own result.
func (r register) update(ctx context.Context, change func(record) (record, error)) (record, error) {
	for {
		current, version, err := r.load(ctx)
		if err == nil {
			if current, err = change(current); err != nil {
				return record{}, err
			}
			err = r.swap(ctx, version, current)
		}
		if err == nil || incurable(err) {
			return current, err
		}
		if err := lock.Sleep(ctx, retryInterval); err != nil {
			return record{}, err
		}
	}
}
