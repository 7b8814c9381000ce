package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"
)

// run is one measurement of Baton, with what it takes to tell the caps on it.
type run struct {
	perSecond float64
	// clientCPU and brokerCPU are microseconds of processor time for each message.
	clientCPU, brokerCPU float64
	// window is how many stored messages the producers may be waiting for, and size the length of each.
	window, size int
}

func (d *deployment) noteRun(row string, r run) {
	if d.broker.name == baton.name {
		d.runs[row] = append(d.runs[row], r)
	}
}

// caps shows, for each row, what no broker could pass. The client's cap is the rate that it would reach,
// at the processor time that it takes for a message, with all cores to itself. The disk's is that of a
// server which only syncs the bodies of a whole window at once, and answers.
func (b *bench) caps(chosen []row) error {
	journal, err := prepareJournal(b.Directory)
	if err != nil {
		return err
	}
	defer journal.Close()
	t := newTable("Caps", "", "Client CPU, µs a message", "Baton CPU, µs a message", "Client's cap", "Disk's cap", "Baton", "Of the lower cap")
	for _, r := range chosen {
		var client, broker, disk, rates samples
		for _, run := range b.runs[r.name] {
			client, broker, rates = append(client, run.clientCPU), append(broker, run.brokerCPU), append(rates, run.perSecond)
			if run.window > 0 {
				trips, err := syncedTrips(journal, max(run.window*run.size, 1), b.Duration/4)
				if err != nil {
					return err
				}
				disk = append(disk, trips*float64(run.window))
			}
		}
		if len(rates) > 0 {
			clientCap := float64(runtime.NumCPU()) * 1e6 / client.median()
			lower := clientCap
			if len(disk) > 0 {
				lower = math.Min(lower, disk.median())
			}
			t.row(r.label, number(client.median()), number(broker.median()), number(clientCap), disk.String(),
				rates.String(), fmt.Sprintf("%.0f%%", 100*rates.median()/lower))
		}
	}
	return nil
}

const journalSize = 64 << 20

// prepareJournal makes a file to overwrite, which syncs faster than one that grows. It writes page by
// page, or a small write would later dirty a large page of the cache.
func prepareJournal(directory string) (*os.File, error) {
	file, err := os.CreateTemp(directory, "disk")
	page := make([]byte, 4096)
	for written := 0; err == nil && written < journalSize; written += len(page) {
		_, err = file.Write(page)
	}
	if err != nil {
		return nil, err
	}
	return file, file.Sync()
}

// syncedTrips is how often in a second a server can take size bytes over loopback, sync them and answer.
func syncedTrips(journal *os.File, size int, duration time.Duration) (float64, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	go serveTrips(listener, journal, size)
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	data := make([]byte, size)
	_, _ = rand.Read(data)
	began, trips := time.Now(), 0
	for ; err == nil && time.Since(began) < duration; trips++ {
		if _, err = conn.Write(data); err == nil {
			_, err = conn.Read(data[:1])
		}
	}
	return float64(trips) / time.Since(began).Seconds(), err
}

// serveTrips tells of a failure by closing the connection.
func serveTrips(listener net.Listener, journal *os.File, size int) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	data := make([]byte, size)
	for trip := 0; err == nil; trip++ {
		if _, err = io.ReadFull(conn, data); err == nil {
			_, err = journal.WriteAt(data, int64(trip%(journalSize/size)*size))
		}
		if err == nil {
			err = syscall.Fdatasync(int(journal.Fd()))
		}
		if err == nil {
			_, err = conn.Write(data[:1])
		}
	}
}
