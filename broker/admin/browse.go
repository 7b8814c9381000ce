package admin

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/protocol/message"
)

const (
	// previewBytes is how much of a body is shown unless more is asked for.
	previewBytes = 1024
	// maxPageBytes ends a page of messages early.
	maxPageBytes = 32 << 20
)

func browse(b *broker.Broker, q *query) (result api.Messages, err error) {
	queue := api.ParseDestination(q.text("destination"))
	offset, limit := q.window()
	bodyLimit := q.number("bodyLimit", previewBytes, message.MaxInflated)
	if err := cmp.Or(q.err, operatorOf(q.Request).mayRead(b, queue)); err != nil {
		return result, err
	}
	selection := broker.Selection{Queue: queue, Selector: q.text("selector")}
	if id := q.text("id"); id != "" {
		selection = selectIDs(queue, []string{id})
	}
	messages, err := b.Browse(selection, q.Context().Done())
	if err != nil {
		return result, err
	}
	size := 0
	for m := range messages {
		if offset > 0 {
			offset--
			continue
		}
		if result.More = len(result.Items) == limit || size > maxPageBytes; result.More {
			break
		}
		item := describe(m, bodyLimit)
		result.Items, size = append(result.Items, item), size+len(item.Body)+len(m.Properties)
	}
	return result, nil
}

func selectIDs(queue message.Destination, ids []string) broker.Selection {
	literals := make([]string, len(ids))
	for i, id := range ids {
		literals[i] = "'" + strings.ReplaceAll(id, "'", "''") + "'"
	}
	return broker.Selection{Queue: queue, Selector: "JMSMessageID IN (" + strings.Join(literals, ",") + ")", Limit: len(ids)}
}

var kindNames = map[message.BodyKind]string{
	message.Plain: "empty", message.Bytes: "bytes", message.Map: "map", message.Object: "object",
	message.Stream: "stream", message.Text: "text", message.Blob: "blob",
}

// describe shows a message with at most so many bytes of its body.
func describe(m *message.Message, bodyLimit int) api.Message {
	extra := m.Extras()
	d := api.Message{
		ID: m.JMSMessageID(), Destination: m.Destination.String(), Kind: kindNames[m.Kind],
		Timestamp: instant(m.Timestamp), Expires: instant(m.Expiration), Persistent: m.Persistent,
		Priority: m.Level(), Redeliveries: int(m.Redeliveries), CorrelationID: m.CorrelationID, ReplyTo: m.ReplyTo.String(),
		Type: m.Type, Group: m.GroupID, User: extra.UserID, OriginalDestination: extra.OriginalDestination.String(),
		Properties: texts(m.Properties),
	}
	body, err := bodyOf(m)
	if err != nil {
		d.Damage = err.Error()
	}
	d.Size, d.Truncated = len(body), len(body) > bodyLimit
	d.Base64 = m.Kind == message.Object || m.Kind == message.Stream || !utf8.Valid(body) || m.Kind == message.Bytes && bytes.IndexByte(body, 0) >= 0
	if body = body[:min(len(body), bodyLimit)]; d.Base64 {
		d.Body = base64.StdEncoding.EncodeToString(body)
	} else {
		d.Body = strings.ToValidUTF8(string(body), "") // The cut may have split a character.
	}
	return d
}

func texts(p message.Properties) map[string]string {
	values := map[string]string{}
	for name, value := range p.All() {
		values[name] = string(message.AppendValueText(nil, value))
	}
	return values
}

func bodyOf(m *message.Message) ([]byte, error) {
	switch m.Kind {
	case message.Text:
		return m.Text()
	case message.Blob:
		return []byte(m.Extras().BlobURL), nil
	}
	content, err := m.Content()
	if m.Kind != message.Map || err != nil {
		return content, err
	}
	if err := message.Properties(content).Validate(); err != nil {
		return nil, err
	}
	var lines []byte
	entries := texts(content)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		lines = append(lines, name+" = "+entries[name]+"\n"...)
	}
	return lines, nil
}
