package scheduler

import (
	"errors"
	"fmt"
	"io/fs"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
)

// Count reads the jobs in ActiveMQ's scheduler directory, which need not exist, and fails if an
// import would. It takes no lock and changes nothing.
func Count(path string) (int, error) {
	j, err := replay.OpenJournal(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer j.Close()
	j.Live = true
	jobs, err := readJobs(path, j)
	for _, job := range jobs {
		if err == nil {
			err = readJob(j, job, &journal.Command{})
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return len(jobs), nil
}
