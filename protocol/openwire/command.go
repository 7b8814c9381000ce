package openwire

import (
	"errors"

	"baton/protocol/message"
)

// Command is a pointer to one of this package's command structs.
type Command interface {
	code() byte
	// fields hands each field to c in wire order, under the version that brought it.
	fields(c *coder)
}

// Header starts every command that a peer can ask to have answered.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Request is a Command with a Header.
type Request interface {
	Command
	Head() *Header
}

// Head returns h, and so the header of whichever command embeds it.
func (h *Header) Head() *Header { return h }

func (h *Header) fields(c *coder) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

// The type codes. Those from 23 to 29 are the values of message.BodyKind. The ones left out belong
// to UDP, to discovery and to a store that ActiveMQ has dropped; no TCP peer sends them.
const (
	typeNull                        = 0
	typeWireFormatInfo              = 1
	typeBrokerInfo                  = 2
	typeConnectionInfo              = 3
	typeSessionInfo                 = 4
	typeConsumerInfo                = 5
	typeProducerInfo                = 6
	typeTransactionInfo             = 7
	typeDestinationInfo             = 8
	typeRemoveSubscriptionInfo      = 9
	typeKeepAliveInfo               = 10
	typeShutdownInfo                = 11
	typeRemoveInfo                  = 12
	typeControlCommand              = 14
	typeFlushCommand                = 15
	typeConnectionError             = 16
	typeConsumerControl             = 17
	typeConnectionControl           = 18
	typeProducerAck                 = 19
	typeMessagePull                 = 20
	typeMessageDispatch             = 21
	typeMessageAck                  = 22
	typeResponse                    = 30
	typeExceptionResponse           = 31
	typeDataResponse                = 32
	typeDataArrayResponse           = 33
	typeIntegerResponse             = 34
	typeSubscriptionInfo            = 55
	typeMessageDispatchNotification = 90
	typeNetworkBridgeFilter         = 91
	typeBrokerSubscriptionInfo      = 92
	typeQueue                       = 100
	typeTopic                       = 101
	typeTempQueue                   = 102
	typeTempTopic                   = 103
	typeMessageID                   = 110
	typeLocalTransactionID          = 111
	typeXATransactionID             = 112
	typeConnectionID                = 120
	typeSessionID                   = 121
	typeConsumerID                  = 122
	typeProducerID                  = 123
	typeBrokerID                    = 124
)

var errWrongCommand = errors.New("a command is not of the type that belongs there")

func isMessage(code byte) bool { return code >= byte(message.Plain) && code <= byte(message.Blob) }

// pointer is a Command whose struct is T.
type pointer[T any] interface {
	*T
	Command
}

func blank[T any, P pointer[T]]() Command { return P(new(T)) }

// blanks makes an empty command of each type but the messages.
var blanks = func() (table [256]func() Command) {
	for _, create := range []func() Command{
		blank[WireFormatInfo], blank[BrokerInfo], blank[ConnectionInfo], blank[SessionInfo],
		blank[ConsumerInfo], blank[ProducerInfo], blank[TransactionInfo], blank[DestinationInfo],
		blank[RemoveSubscriptionInfo], blank[KeepAliveInfo], blank[ShutdownInfo], blank[RemoveInfo],
		blank[ControlCommand], blank[FlushCommand], blank[ConnectionError], blank[ConsumerControl],
		blank[ConnectionControl], blank[ProducerAck], blank[MessagePull], blank[MessageDispatch],
		blank[MessageAck], blank[Response], blank[ExceptionResponse], blank[DataResponse],
		blank[DataArrayResponse], blank[IntegerResponse], blank[SubscriptionInfo],
		blank[MessageDispatchNotification], blank[NetworkBridgeFilter], blank[BrokerSubscriptionInfo],
	} {
		table[create().code()] = create
	}
	return table
}()

// readCommand reads the fields of a command of the given type.
func (c *coder) readCommand(code byte) (command Command) {
	switch {
	case isMessage(code):
		command = &Message{Message: &message.Message{Kind: message.BodyKind(code)}}
	case blanks[code] != nil:
		command = blanks[code]()
	default:
		c.fail(unknownType(code))
		return nil
	}
	return c.readFields(command)
}

func (c *coder) readFields(command Command) Command {
	if c.descend() {
		command.fields(c)
		c.ascend()
	}
	return command
}

// command codes a nested command of any type, or nil.
func (c *coder) command(v *Command) {
	var code byte
	if *v != nil {
		code = (*v).code()
	}
	switch code = c.open(code); {
	case code == typeNull:
	case c.reading:
		*v = c.readCommand(code)
	default:
		(*v).fields(c)
	}
}

// commandOf codes a nested command of one type, or nil.
func commandOf[T any, P pointer[T]](c *coder, v *P) {
	var command Command
	if *v != nil {
		command = *v
	}
	if c.command(&command); !c.reading || command == nil {
		return
	}
	var ok bool
	if *v, ok = command.(P); !ok {
		c.fail(errWrongCommand)
	}
}
