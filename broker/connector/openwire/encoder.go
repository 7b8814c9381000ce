package openwire

import (
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	wire "baton/protocol/openwire"
)

// A token that goes through the broker is nil, for a command that wants no answer, or one of these
// command ids, or a wire.Command that is to be sent as it is.
type (
	correlation   int32
	xaCorrelation int32 // its failure is an XAException
	// vote is the id of a prepare, and its result unless it fails.
	vote struct{ id, result int32 }
)

func tokenFor(command wire.Command) any {
	if request, ok := command.(wire.Request); ok && request.Head().ResponseRequired {
		return correlation(request.Head().CommandID)
	}
	return nil
}

func (id correlation) response(exception *wire.Exception) wire.Command {
	response := wire.Response{CorrelationID: int32(id)}
	if exception != nil {
		return &wire.ExceptionResponse{Response: response, Exception: exception}
	}
	return &response
}

// encoder turns the output of one login into frames.
type encoder struct {
	frames *wire.Encoder
	id     wire.ConnectionID
	log    hclog.Logger
	warned bool
	// now is the time of the write being prepared, or 0: the clock is read once for each.
	now int64

	// Each delivery or answer uses these again.
	response wire.Response
	dispatch wire.MessageDispatch
	message  wire.Message
}

func (e *encoder) append(buffer *connector.Buffer, command wire.Command) {
	buffer.Bytes = e.frames.Append(buffer.Bytes, command)
}

func (e *encoder) KeepAlive(buffer *connector.Buffer) { e.append(buffer, &wire.KeepAliveInfo{}) }

func (e *encoder) Encode(buffer *connector.Buffer, output *broker.Output) error {
	if len(buffer.Bytes) == 0 {
		e.now = 0
	}
	switch {
	case errors.Is(output.Err, broker.ErrClosed):
		// The outcome is unknown. With no answer, a failover: client asks the next master.
		return output.Err
	case output.Consumer == nil:
		e.answer(buffer, output.Token, output.Err)
	case output.Err != nil:
		info := output.Consumer.Info
		e.append(buffer, &wire.ConsumerControl{ConsumerID: info.ConsumerID, Destination: info.Destination, Close: true})
	default:
		e.deliver(buffer, output)
	}
	return nil
}

func (e *encoder) deliver(buffer *connector.Buffer, output *broker.Output) {
	info := output.Consumer.Info
	e.dispatch = wire.MessageDispatch{ConsumerID: info.ConsumerID, Destination: info.Destination}
	if m := output.Message; m != nil {
		if e.now == 0 {
			e.now = time.Now().UnixMilli()
		}
		e.message = wire.Message{Message: m, GroupFirst: output.GroupFirst, BrokerOutTime: e.now}
		e.dispatch.Message, e.dispatch.Destination, e.dispatch.RedeliveryCounter = &e.message, m.Destination, output.Redeliveries
	}
	e.append(buffer, &e.dispatch)
	e.message.Message = nil // an idle connection must not keep a large body alive
}

func (e *encoder) answer(buffer *connector.Buffer, token any, err error) {
	switch token := token.(type) {
	case correlation:
		if e.response.CorrelationID = int32(token); err == nil {
			e.append(buffer, &e.response)
		} else {
			e.append(buffer, token.response(exceptionFor(err)))
		}
		return
	case xaCorrelation:
		e.append(buffer, correlation(token).response(xaExceptionFor(err)))
		return
	case vote:
		if err != nil {
			e.answer(buffer, xaCorrelation(token.id), err)
		} else {
			e.append(buffer, &wire.IntegerResponse{Response: wire.Response{CorrelationID: token.id}, Result: token.result})
		}
		return
	case wire.Command:
		e.append(buffer, token)
	}
	// An acknowledgement that comes too late is normal around a reconnect, and applications take a
	// ConnectionError for a broken connection. In a transaction, the commit reports it.
	if err == nil || errors.Is(err, broker.ErrUnknownMessage) {
		return
	}
	e.append(buffer, &wire.ConnectionError{Exception: exceptionFor(err), ConnectionID: e.id})
	if !e.warned { // the client says nothing unless it has an ExceptionListener
		e.warned = true
		e.log.Warn("a command that asked for no answer failed; later ones on this connection are not logged", "connection", e.id, "cause", err)
	}
}
