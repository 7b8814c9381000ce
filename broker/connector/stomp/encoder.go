package stomp

import (
	"fmt"
	"sync"
	"sync/atomic"

	"baton/broker"
	"baton/broker/connector"
	"baton/protocol/message"
	"baton/protocol/stomp"
)

// maxErrorLength keeps an ERROR that quotes the client's input within a header line.
const maxErrorLength = 2000

// The broker bounds the number of answers that wait for a client. These bound their size: ids longer
// than longReceipt may add up to maxLongReceipts bytes.
const longReceipt, maxLongReceipts = 256, 16 << 20

// receipt is the token of a frame with a receipt header. The reader takes one from the pool, and
// the writer puts it back.
type receipt struct{ id []byte }

var receipts = sync.Pool{New: func() any { return &receipt{id: make([]byte, 0, 32)} }}

// newReceipt returns the token for a receipt header; nil if there is none.
func (s *session) newReceipt(id []byte) any {
	if id == nil {
		return nil
	}
	if len(id) > longReceipt {
		s.longReceipts.Add(int64(len(id)))
	}
	token := receipts.Get().(*receipt)
	token.id = append(token.id[:0], id...)
	return token
}

// encoder turns the broker's output into frames. It belongs to the goroutine that writes.
type encoder struct {
	version      stomp.Version
	temporary    *temporaries
	longReceipts *atomic.Int64
	// idPrefix is the start of the message-id line of messages from idProducer.
	idPrefix   []byte
	idProducer message.ProducerID
}

func (*encoder) KeepAlive(buffer *connector.Buffer) { buffer.Bytes = append(buffer.Bytes, '\n') }

func (e *encoder) Encode(buffer *connector.Buffer, output *broker.Output) error {
	if output.Consumer == nil {
		buffer.Bytes = e.appendAnswer(buffer.Bytes, output)
		return nil
	}
	switch sub := output.Consumer.Attachment.(*subscription); {
	case output.Err != nil:
		cause := fmt.Errorf("the broker has ended the subscription %q: %w", sub.id, output.Err)
		buffer.Bytes = appendError(buffer.Bytes, e.version, nil, cause)
	case output.Message != nil:
		e.encodeMessage(buffer, sub, output)
	default:
		dst := e.appendHead(buffer.Bytes, sub, sub.destination)
		buffer.Bytes = stomp.AppendBody(append(dst, "browser:end\nmessage-id:0\n"...), "")
	}
	return nil
}

func (e *encoder) appendAnswer(dst []byte, output *broker.Output) []byte {
	switch token := output.Token.(type) {
	case *receipt:
		dst = e.appendOutcome(dst, token.id, output.Err)
		if len(token.id) > longReceipt {
			e.longReceipts.Add(-int64(len(token.id)))
		} else {
			receipts.Put(token)
		}
	case error:
		dst = appendError(dst, e.version, nil, token)
	default:
		if output.Err != nil {
			dst = appendError(dst, e.version, nil, output.Err)
		}
	}
	return dst
}

func (e *encoder) appendOutcome(dst, receiptID []byte, err error) []byte {
	if err != nil {
		return appendError(dst, e.version, receiptID, err)
	}
	dst = stomp.AppendCommand(dst, stomp.Receipt)
	return stomp.AppendBody(stomp.AppendHeader(dst, e.version, "receipt-id", receiptID), "")
}

// appendError appends an ERROR frame. The receiptID may be nil.
func appendError(dst []byte, version stomp.Version, receiptID []byte, cause error) []byte {
	text := fmt.Sprintf("%.*s", maxErrorLength, cause.Error())
	dst = stomp.AppendHeader(stomp.AppendCommand(dst, stomp.Error), version, "message", text)
	if receiptID != nil {
		dst = stomp.AppendHeader(dst, version, "receipt-id", receiptID)
	}
	// Written as a 1.0 value, the body holds no NUL.
	return append(stomp.AppendValue(append(dst, "content-type:text/plain\n\n"...), stomp.V10, text), stomp.End...)
}
