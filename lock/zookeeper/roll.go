package zookeeper

import (
	"context"
	"errors"
	"strings"

	"github.com/go-zookeeper/zk"
)

// entryPrefix starts the name of each entry of the roll, an ephemeral node beneath the group's path.
const entryPrefix = "node-"

// Describe implements lock.Roll.
func (l *Locker) Describe() string { return "ZooKeeper " + strings.Join(l.servers, ",") + l.root }

// Enter implements lock.Roll.
func (l *Locker) Enter(ctx context.Context, key string, entry []byte) error {
	path := l.root + "/" + entryPrefix + key
	return l.call(ctx, func(s *session) (err error) {
		if entry == nil {
			if err = s.Delete(path, -1); errors.Is(err, zk.ErrNoNode) {
				return nil
			}
		} else if _, err = s.Set(path, entry, -1); errors.Is(err, zk.ErrNoNode) {
			_, err = s.Create(path, entry, zk.FlagEphemeral, l.acl)
		}
		return err
	})
}

// Entries implements lock.Roll.
func (l *Locker) Entries(ctx context.Context) (map[string][]byte, error) {
	entries := map[string][]byte{}
	err := l.call(ctx, func(s *session) error {
		names, _, err := s.Children(l.root)
		for _, name := range names {
			if key, ok := strings.CutPrefix(name, entryPrefix); ok {
				if entry, _, err := s.Get(l.root + "/" + name); err == nil {
					entries[key] = entry
				} else if !errors.Is(err, zk.ErrNoNode) {
					return err
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}
