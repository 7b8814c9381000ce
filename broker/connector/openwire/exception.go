package openwire

import (
	"errors"
	"fmt"

	"baton/broker"
	wire "baton/protocol/openwire"
)

// maxExceptionText keeps an error that quotes a client's input within what every client can read.
const maxExceptionText = 4000

// The error codes of javax.transaction.xa.XAException.
const (
	xaRolledBack    = 100
	xaManagerError  = -3
	xaUnknownBranch = -4
	xaProtocolError = -6
)

// exceptionClasses uses the javax.jms names, which 6.x clients map to jakarta.jms themselves.
// The first entry that matches counts.
var exceptionClasses = []struct {
	err    error
	class  string
	xaCode int
}{
	{broker.ErrRolledBack, "javax.jms.TransactionRolledBackException", xaRolledBack},
	{broker.ErrUnknownTransaction, "javax.jms.JMSException", xaUnknownBranch},
	{errNotPrepared, "javax.jms.JMSException", xaProtocolError},
	{errPrepared, "javax.jms.JMSException", xaProtocolError},
	{broker.ErrSecurity, "java.lang.SecurityException", xaManagerError},
	{broker.ErrInvalidClientID, "javax.jms.InvalidClientIDException", xaManagerError},
	{broker.ErrInvalidSelector, "javax.jms.InvalidSelectorException", xaManagerError},
	{broker.ErrInvalidDestination, "javax.jms.InvalidDestinationException", xaManagerError},
	{broker.ErrNoSpace, "javax.jms.ResourceAllocationException", xaManagerError},
	{broker.ErrLimit, "javax.jms.ResourceAllocationException", xaManagerError},
}

func classify(err error) (class string, xaCode int) {
	for _, known := range exceptionClasses {
		if errors.Is(err, known.err) {
			return known.class, known.xaCode
		}
	}
	return "javax.jms.JMSException", xaManagerError
}

// exceptionFor returns what a JMS call throws for err; nil for nil.
func exceptionFor(err error) *wire.Exception {
	if err == nil {
		return nil
	}
	class, _ := classify(err)
	return &wire.Exception{Class: class, Message: fmt.Sprintf("%.*s", maxExceptionText, err)}
}

// xaExceptionFor returns what an XAResource throws for err; nil for nil. The class has no field on
// the wire for its code, so the client looks for it at the end of the message.
func xaExceptionFor(err error) *wire.Exception {
	if err == nil {
		return nil
	}
	_, code := classify(err)
	return &wire.Exception{
		Class: "javax.transaction.xa.XAException", Message: fmt.Sprintf("%.*s xaErrorCode:%d", maxExceptionText, err, code),
	}
}
