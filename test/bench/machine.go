package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// procField returns the value of a "name: value" line in a file of /proc.
func procField(path, name string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func processorName() string { return procField("/proc/cpuinfo", "model name") }

// megabytes reads VmRSS, the resident memory of a process, or VmHWM, the most that it has been.
func megabytes(pid int, field string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", pid), field), " kB"), 64)
	return kibibytes * 1024 / 1e6
}

func processorTime(pid int) (total time.Duration) {
	const user, system, tick = 11, 12, 10 * time.Millisecond // the columns count from after the name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	columns := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for column := user; column <= system && column < len(columns); column++ {
		ticks, _ := strconv.Atoi(columns[column])
		total += time.Duration(ticks) * tick
	}
	return total
}

// ceilings measures the disk as a journal uses it: overwriting prepared space, with a sync after each write.
func (b *bench) ceilings() error {
	if !b.Rows.MatchString("disk") {
		return nil
	}
	file, err := os.CreateTemp(b.Directory, "disk")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	data := make([]byte, 32<<20)
	_, _ = rand.Read(data)
	for block := range len(data) / 4096 { // small pages in the cache, or a small write would dirty a large one
		if _, err := file.Write(data[block*4096:][:4096]); err != nil {
			return err
		}
	}
	if err := file.Sync(); err != nil {
		return err
	}
	t := newTable("Disk", "Write, then sync", "Syncs a second", "MB a second")
	for _, size := range []int{512, 512 << 10} {
		var rates samples
		for range b.Repeats {
			rate, err := syncRate(file, data, size, b.Duration/4)
			if err != nil {
				return err
			}
			rates = append(rates, rate)
		}
		t.row(humanize.IBytes(uint64(size)), rates.String(), number(rates.median()*float64(size)/1e6))
	}
	return nil
}

func syncRate(file *os.File, data []byte, size int, duration time.Duration) (float64, error) {
	began, syncs := time.Now(), 0
	for ; time.Since(began) < duration; syncs++ {
		offset := syncs * size % len(data)
		if _, err := file.WriteAt(data[offset:][:size], int64(offset)); err != nil {
			return 0, err
		}
		if err := syscall.Fdatasync(int(file.Fd())); err != nil {
			return 0, err
		}
	}
	return float64(syncs) / time.Since(began).Seconds(), nil
}
