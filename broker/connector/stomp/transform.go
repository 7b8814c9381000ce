package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"baton/broker/connector/stomp/xstream"
	"baton/protocol/message"
)

const (
	transformationHeader      = "transformation"
	transformationErrorHeader = "transformation-error"
)

// transformations lists the names that ActiveMQ knows. It ignores any other.
var transformations = map[string]bool{
	"jms-byte": true, "jms-xml": true, "jms-json": true, "jms-map-xml": true, "jms-map-json": true,
	"jms-object-xml": true, "jms-object-json": true, "jms-advisory-xml": true, "jms-advisory-json": true,
}

var errJavaObject = errors.New("this broker does not convert Java objects")

func formatOf(transformation string) xstream.Format {
	if strings.HasSuffix(transformation, "json") {
		return xstream.JSON
	}
	return xstream.XML
}

// parseTransformed returns the body of the Map message that a SEND describes; nil if the
// transformation asks for nothing.
func parseTransformed(transformation string, body []byte) (message.Properties, error) {
	switch {
	case transformation == "jms-byte" || !transformations[transformation]:
		return nil, nil
	case strings.HasPrefix(transformation, "jms-map-"):
		return xstream.ParseMap(body, formatOf(transformation))
	case strings.HasPrefix(transformation, "jms-object-"):
		return nil, errJavaObject
	}
	return nil, fmt.Errorf("%s is not a transformation for sending", transformation)
}

// rendering is a message's body as a subscriber gets it, and the headers that describe it.
type rendering struct {
	body           []byte
	transformation string
	err            error
}

// render applies the transformation that a subscriber asked for, which may be "". A body that cannot
// be read is passed on as it is stored: failing would lose it, or block the queue behind it.
func render(m *message.Message, transformation string) (r rendering) {
	switch m.Kind {
	case message.Bytes:
		r.body, r.err = m.Content()
	case message.Text:
		r.body, r.err = m.Text()
		r.transformation = transformation
	default:
		r = renderStructured(m, transformation)
	}
	if r.err != nil {
		r.body = m.Body
	}
	return r
}

// renderStructured leaves the body empty unless a transformation is asked for or the message is an advisory.
func renderStructured(m *message.Message, asked string) rendering {
	r := rendering{transformation: asked}
	advisory := m.Type == "Advisory"
	automatic := asked == "" && (advisory || m.Destination.IsAdvisory()) && !m.Properties.Has(transformationHeader)
	if !automatic && !transformations[asked] {
		return r
	}
	switch {
	case m.Kind == message.Map:
		r.transformation = specific(cmp.Or(asked, "jms-xml"), "map")
		if r.body, r.err = m.Content(); r.err == nil {
			r.body, r.err = xstream.Map(r.body, formatOf(r.transformation))
		}
	case m.Kind == message.Plain && advisory:
		r.transformation = specific(cmp.Or(asked, "jms-json"), "advisory")
		r.body = xstream.Advisory(m.Extras().Data, formatOf(r.transformation))
	case m.Kind == message.Object:
		r.err = errJavaObject
	}
	return r
}

// specific turns jms-xml and jms-json into the names for one kind of message.
func specific(transformation, kind string) string {
	if transformation == "jms-xml" || transformation == "jms-json" {
		return "jms-" + kind + strings.TrimPrefix(transformation, "jms")
	}
	return transformation
}
