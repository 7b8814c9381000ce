//go:build !linux

package disk

func (f osFile) allocate(size int64) error { return f.Truncate(size) }
