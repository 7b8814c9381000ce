package openwire

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"baton/internal/inbuf"
	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/protocol/message"
)

// TestAgreesWithJava reads what the Java library writes. Each field must come out as Java reads it,
// and writing the command again must give Java's bytes.
func TestAgreesWithJava(t *testing.T) {
	var stderr, input bytes.Buffer
	oracle := exec.Command("java", peer.QuickJVM("-cp", testenv.DebianActiveMQ(t), "testdata/Oracle.java")...)
	oracle.Stderr = &stderr
	output, err := oracle.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	var (
		format  Format
		encoder *Encoder
		decoder *Decoder
		command Command
		seen    [256]bool
	)
	for line := range strings.Lines(string(output)) {
		switch words := strings.Split(strings.TrimSuffix(line, "\n"), " "); words[0] {
		case "format":
			format = Format{Tight: words[2] == "true", StackTraces: words[4] == "true"}
			if _, _ = fmt.Sscan(words[1], &format.Version); words[3] == "true" {
				format.CacheSize = largestCache
			}
			encoder, decoder = NewEncoder(format), NewDecoder(inbuf.New(&input), format)
		case "frame":
			frame, _ := hex.DecodeString(words[1])
			input.Write(frame)
			if command, err = decoder.Read(); err != nil {
				t.Fatalf("%+v: %v in %x", format, err, frame)
			}
			if again := encoder.Append(nil, command); !bytes.Equal(again, frame) {
				t.Fatalf("%+v: %T is written as\n%x, and by Java as\n%x", format, command, again, frame)
			}
			seen[command.code()] = true
		case "field":
			want, _ := hex.DecodeString(words[2])
			if got := show(javaField(command, words[1])); got != string(want) {
				t.Fatalf("%+v: %T has %s = %q, and in Java %q", format, command, words[1], got, want)
			}
		}
	}
	for code, create := range blanks {
		if (create != nil || isMessage(byte(code))) && !seen[code] {
			t.Errorf("Java wrote no command of type %d", code)
		}
	}
}

// goNames lists the fields whose names differ from Java's by more than case.
var goNames = map[string]string{
	"content": "Body", "marshalledProperties": "Properties", "dataStructure": "Data", "redeliveryCounter": "Redeliveries",
	"originalTransactionId": "OriginalTransaction", "targetConsumerId": "TargetConsumer", "remoteBlobUrl": "BlobURL",
	"mimeType": "BlobMIMEType", "jmsXGroupFirstForConsumer": "GroupFirst",
}

// javaField returns the value of the field that Java knows by that name.
func javaField(command Command, name string) any {
	holders := []any{command}
	switch v := command.(type) {
	case *WireFormatInfo:
		if name == "marshalledProperties" {
			return v.Options
		}
	case *Message:
		switch name {
		case "messageId":
			return MessageID{ID: v.ID, BrokerSequence: v.BrokerSequence}
		case "producerId":
			return cmp.Or(v.Extras().Producer, v.ID.Producer)
		}
		holders = append(holders, v.Extras())
	}
	for _, holder := range holders {
		field := reflect.ValueOf(holder).Elem().FieldByNameFunc(func(own string) bool {
			return strings.EqualFold(own, name) || own == goNames[name]
		})
		if field.IsValid() {
			return field.Interface()
		}
	}
	return "no such field"
}

// show writes a value as Oracle.java does.
func show(value any) string {
	switch v := value.(type) {
	case []byte, message.Properties:
		return fmt.Sprintf("%x", v)
	case int8:
		return fmt.Sprint(byte(v))
	case MessageID:
		return fmt.Sprintf("%s/%d", v.ID, v.BrokerSequence)
	case message.TransactionID:
		if v.XA {
			return fmt.Sprintf("%d/%x/%x", v.Format, v.Global, v.Branch)
		}
	case Command:
		return fmt.Sprint("type ", v.code())
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		var shown []string
		for _, element := range list.Seq2() {
			shown = append(shown, show(element.Interface()))
		}
		return strings.Join(shown, " ")
	}
	return fmt.Sprint(value)
}
