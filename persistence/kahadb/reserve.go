package kahadb

import (
	"errors"
	"syscall"

	"github.com/dustin/go-humanize"
)

// The reserve is a file that gives up its room when the disk is full, so that consumers can still
// drain it. The room is for their acknowledgements, a checkpoint and the draft of a compaction.
const (
	reserveName    = "baton.reserve"
	minReserveSize = 4 << 20
	maxReserveSize = 64 << 20
)

func (o Options) reserveSize() int64 {
	return min(max(2*o.MaxFileLength, minReserveSize), maxReserveSize)
}

// spendReserve reports whether there was a reserve to give up. Any goroutine may call it.
func (c *cleaner) spendReserve() bool {
	c.setFull(true)
	defer c.nudge()
	return c.dir.Remove(reserveName) == nil
}

func (c *cleaner) keepReserve() {
	if c.interrupted() != nil {
		return
	}
	err := c.dir.Reserve(reserveName, c.options.reserveSize())
	if err == nil || isFull(err) {
		c.setFull(err != nil)
	}
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (c *cleaner) setFull(full bool) {
	switch was := c.full.Swap(full); {
	case full && !was:
		c.log.Error("the disk is full: persistent sends are held back until consumers or you make room",
			"directory", c.dir.Path(""), "room_needed", humanize.IBytes(uint64(2*c.options.reserveSize())))
	case was && !full:
		c.log.Info("the disk has room again", "directory", c.dir.Path(""))
	}
}
