// Package peer runs real servers as child processes on loopback: PostgreSQL, ZooKeeper, ActiveMQ
// and Baton itself. Drills, benchmarks and tests share it. No child outlives this process.
package peer

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one
// while its server is down.
const (
	lowestPort  = 10000
	highestPort = 32000
)

// Port is a loopback TCP port that no other user of this package gets, in any process, until it is
// closed. The reservation is the UDP port of the same number, which leaves the TCP port free.
type Port struct {
	Number      int
	reservation net.PacketConn
}

// ReservePort finds a free port.
func ReservePort() (*Port, error) {
	for range 1000 {
		number := lowestPort + rand.IntN(highestPort-lowestPort)
		reservation, err := net.ListenPacket("udp", Address(number))
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", Address(number))
		if err == nil {
			listener.Close()
			return &Port{number, reservation}, nil
		}
		reservation.Close()
	}
	return nil, errors.New("no free port on 127.0.0.1")
}

// Address returns 127.0.0.1:port.
func (p *Port) Address() string { return Address(p.Number) }

// Close gives the port back.
func (p *Port) Close() { p.reservation.Close() }

// Address returns 127.0.0.1:port.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Listening reports whether something accepts TCP connections at the address.
func Listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
