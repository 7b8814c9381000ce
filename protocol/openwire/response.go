package openwire

import "baton/protocol/message"

// Response answers the command whose CommandID is CorrelationID.
type Response struct {
	Header
	CorrelationID int32
}

func (*Response) code() byte { return typeResponse }

func (v *Response) fields(c *coder) {
	v.Header.fields(c)
	c.int32(&v.CorrelationID)
}

// ExceptionResponse says that a command failed.
type ExceptionResponse struct {
	Response
	Exception *Exception
}

func (*ExceptionResponse) code() byte { return typeExceptionResponse }

func (v *ExceptionResponse) fields(c *coder) {
	v.Response.fields(c)
	c.exception(&v.Exception)
}

// IntegerResponse carries the vote of an XA prepare.
type IntegerResponse struct {
	Response
	Result int32
}

func (*IntegerResponse) code() byte { return typeIntegerResponse }

func (v *IntegerResponse) fields(c *coder) {
	v.Response.fields(c)
	c.int32(&v.Result)
}

// DataResponse carries one command.
type DataResponse struct {
	Response
	Data Command
}

func (*DataResponse) code() byte { return typeDataResponse }

func (v *DataResponse) fields(c *coder) {
	v.Response.fields(c)
	c.command(&v.Data)
}

// DataArrayResponse lists the prepared transactions for an XA recovery, which is its only use.
type DataArrayResponse struct {
	Response
	Data []message.TransactionID
}

func (*DataArrayResponse) code() byte { return typeDataArrayResponse }

func (v *DataArrayResponse) fields(c *coder) {
	v.Response.fields(c)
	array(c, &v.Data, func(c *coder, id *message.TransactionID) { c.transactionID(id, nested) })
}

// ConnectionError reports the failure of a command that asked for no response.
type ConnectionError struct {
	Header
	Exception    *Exception
	ConnectionID ConnectionID
}

func (*ConnectionError) code() byte { return typeConnectionError }

func (v *ConnectionError) fields(c *coder) {
	v.Header.fields(c)
	c.exception(&v.Exception)
	c.connectionID(&v.ConnectionID, nested)
}

// Exception is a Java Throwable. Its class is only text: nothing is ever built from it.
type Exception struct {
	Class   string
	Message string
	// Stack and Cause travel only if both peers ask for stack traces.
	Stack []StackFrame
	Cause *Exception
}

// StackFrame is one line of a Java stack trace.
type StackFrame struct {
	Class, Method, File string
	Line                int32
}

// Error returns what Throwable.toString does.
func (e *Exception) Error() string {
	if e.Message == "" {
		return e.Class
	}
	return e.Class + ": " + e.Message
}

func (c *coder) exception(v **Exception) {
	if !c.is(*v != nil) || !c.descend() {
		return
	}
	defer c.ascend()
	if c.reading {
		*v = new(Exception)
	}
	e := *v
	c.string(&e.Class)
	c.string(&e.Message)
	if !c.stackTraces {
		return
	}
	elements(c, &e.Stack, func(c *coder, frame *StackFrame) {
		c.name(&frame.Class)
		c.name(&frame.Method)
		c.name(&frame.File)
		c.int32(&frame.Line)
	})
	c.exception(&e.Cause)
}
