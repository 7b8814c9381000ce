package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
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
