// Package wsstream reads a WebSocket's messages as one stream of bytes, and sends each Write as a
// message. Unlike websocket.NetConn it takes text and binary messages mixed, as STOMP peers send them.
package wsstream

import (
	"context"
	"errors"
	"io"
	"net"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// New wraps a socket. Deadlines and Close are those of the connection underneath it.
func New(underneath net.Conn, socket *websocket.Conn) net.Conn {
	socket.SetReadLimit(-1) // messages are streamed to a frame parser, which has the limits
	return &stream{Conn: underneath, socket: socket}
}

type stream struct {
	net.Conn
	socket  *websocket.Conn
	message io.Reader
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.message == nil {
		if _, s.message, err = s.socket.Reader(context.Background()); err != nil {
			if websocket.CloseStatus(err) >= 0 {
				err = io.EOF
			}
			return 0, err
		}
	}
	if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
		s.message, err = nil, nil
	}
	return n, err
}

// Write sends text, as ActiveMQ does, unless the frame is not valid as text.
func (s *stream) Write(frame []byte) (int, error) {
	kind := websocket.MessageText
	if !utf8.Valid(frame) {
		kind = websocket.MessageBinary
	}
	return len(frame), s.socket.Write(context.Background(), kind, frame)
}

// CloseWrite runs the closing handshake.
func (s *stream) CloseWrite() error { return s.socket.Close(websocket.StatusNormalClosure, "") }
