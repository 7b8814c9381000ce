package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"baton/broker"
	"baton/broker/connector"
	"baton/protocol/message"
	"baton/protocol/openwire"
	"baton/protocol/stomp"
)

// serverName mentions ActiveMQ because client libraries choose their dialect by that word.
const serverName = "ActiveMQ/6 (Baton)"

// The headers of Baton's extension for resending without duplicates.
const (
	producerHeader = "baton.producer"
	sequenceHeader = "baton.sequence"
)

// maxProducerLength keeps message ids, which start with the producer's name, short.
const maxProducerLength = 200

// Handler serves STOMP clients from one broker.
type Handler struct {
	broker  *broker.Broker
	options Options
}

// New returns the protocol for connector.Listen.
func New(b *broker.Broker, options Options) *Handler { return &Handler{b, options} }

// Recognises reports whether the byte can start CONNECT, STOMP or the line ends before them.
func (*Handler) Recognises(first byte) bool { return strings.IndexByte("CS\r\n", first) >= 0 }

// Serve talks to one client.
func (h *Handler) Serve(conn *connector.Conn) error {
	s := &session{options: &h.options, conn: conn, frames: stomp.NewReader(conn.Input)}
	s.frames.MaxFrame = connector.LoginFrameLimit
	connect, err := s.awaitConnect()
	if connect == nil {
		if errors.As(err, new(stomp.FrameError)) {
			_ = s.sendError(nil, err)
		}
		return err
	}
	pulse, err := s.login(h.broker, connect)
	if err != nil {
		_ = s.sendError(connect, err)
		return err
	}
	s.frames.MaxBody, s.frames.MaxFrame = h.options.MaxDataLength, cmp.Or(h.options.MaxFrameSize, math.MaxInt)
	out := &encoder{version: s.frames.Version, temporary: &s.temporary, longReceipts: &s.longReceipts}
	return conn.Run(s.broker, out, pulse, s.readFrames)
}

// Refuse tells a client why it is turned away.
func (*Handler) Refuse(conn *connector.Conn, cause error) {
	_, _ = conn.Write(appendError(nil, stomp.V10, nil, cause))
}

// sendError writes an ERROR while no writer is running. The frame may be nil.
func (s *session) sendError(frame *stomp.Frame, cause error) error {
	var receiptID []byte
	if frame != nil {
		receiptID = frame.Get("receipt")
	}
	_, err := s.conn.Write(appendError(nil, s.frames.Version, receiptID, cause))
	return err
}

// awaitConnect returns the CONNECT frame, or nil if the connection ends first.
func (s *session) awaitConnect() (*stomp.Frame, error) {
	for {
		frame, err := s.frames.Next()
		switch {
		case err != nil || frame.Command == stomp.Disconnect:
			return nil, err
		case frame.Command == stomp.Connect || frame.Command == stomp.Stomp:
			return frame, nil
		}
		if err := s.sendError(frame, errors.New("not connected: the first frame must be CONNECT")); err != nil {
			return nil, err
		}
	}
}

// login connects to the broker and answers CONNECTED.
func (s *session) login(b *broker.Broker, frame *stomp.Frame) (pulse connector.Pulse, err error) {
	if s.frames.Version, err = agreeVersion(frame.Get("accept-version")); err != nil {
		return pulse, err
	}
	offer := s.options.DefaultHeartBeat
	if header := frame.Get("heart-beat"); header != nil {
		if offer, err = ParseHeartBeat(string(header)); err != nil {
			return pulse, err
		}
	}
	producer := string(frame.Get(producerHeader))
	if len(producer) > maxProducerLength {
		return pulse, fmt.Errorf("%s is longer than %d bytes", producerHeader, maxProducerLength)
	}
	s.id = b.NewConnectionID()
	s.clientID = cmp.Or(string(frame.Get("client-id")), s.id)
	s.numbered = producer != ""
	s.lastID.Producer = message.ProducerID{Connection: cmp.Or(producer, s.id), Session: sessionNumber, Value: 1}
	s.broker, err = b.Connect(s.conn.Client("stomp", &openwire.ConnectionInfo{
		ConnectionID: openwire.ConnectionID(s.id), ClientID: s.clientID, ClientIP: string(frame.Get("host")),
		UserName: string(frame.Get("login")), Password: string(frame.Get("passcode")), FaultTolerant: s.numbered,
	}))
	if err != nil {
		return pulse, err
	}
	// A failed write shows again in the first read, by which time the broker connection has an owner.
	_, _ = s.conn.Write(s.appendConnected(nil, frame, offer))
	if offer.Send > 0 {
		// One beat may go missing, and the next be a second late.
		pulse.ReadTimeout = time.Duration(2*s.options.GraceMultiplier*float64(offer.Send)) + time.Second
	}
	pulse.WriteInterval = offer.Receive
	return pulse, nil
}

func (s *session) appendConnected(dst []byte, connect *stomp.Frame, offer HeartBeat) []byte {
	// CONNECTED is not escaped in any version.
	dst = stomp.AppendCommand(dst, stomp.Connected)
	dst = stomp.AppendHeader(dst, stomp.V10, "version", s.frames.Version.String())
	dst = stomp.AppendHeader(dst, stomp.V10, "server", serverName)
	dst = stomp.AppendHeader(dst, stomp.V10, "session", s.clientID)
	dst = fmt.Appendf(dst, "heart-beat:%d,%d\n", offer.Receive.Milliseconds(), offer.Send.Milliseconds())
	if s.numbered {
		dst = stomp.AppendHeader(dst, stomp.V10, producerHeader, s.lastID.Producer.Connection)
	}
	if request := cmp.Or(string(connect.Get("request-id")), string(connect.Get("receipt"))); request != "" {
		dst = stomp.AppendHeader(dst, stomp.V10, "response-id", request)
		dst = stomp.AppendHeader(dst, stomp.V10, "receipt-id", request)
	}
	return stomp.AppendBody(dst, "")
}

// agreeVersion picks the highest version that the client accepts.
func agreeVersion(accepted []byte) (stomp.Version, error) {
	if accepted == nil {
		return stomp.V10, nil
	}
	for _, version := range []stomp.Version{stomp.V12, stomp.V11, stomp.V10} {
		for name := range strings.SplitSeq(string(accepted), ",") {
			if strings.TrimSpace(name) == version.String() {
				return version, nil
			}
		}
	}
	return stomp.V10, fmt.Errorf("invalid protocol version %.40q: the supported versions are 1.0, 1.1 and 1.2", accepted)
}

// parseNumber reads the value of a numeric header.
func parseNumber(name string, value []byte, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(string(value)), 10, 64)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("the header %s must be a whole number from %d to %d, not %.40q", name, least, most, value)
	}
	return number, nil
}
