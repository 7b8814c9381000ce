package network

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"

	"baton/protocol/message"
)

// A bridge gives its settings to the far broker as a Java properties file, which in duplex says how
// that broker is to bridge back. The names are the attributes of networkConnector.

func (o *Options) fields() map[string]any {
	return map[string]any{
		"name": &o.Name, "duplex": &o.Duplex, "messageTTL": &o.MessageTTL, "consumerTTL": &o.ConsumerTTL, "prefetchSize": &o.Prefetch,
		"conduitSubscriptions": &o.Conduit, "conduitNetworkQueueSubscriptions": &o.ConduitQueues, "dynamicOnly": &o.DynamicOnly,
		"decreaseNetworkConsumerPriority": &o.DecreasePriority, "consumerPriorityBase": &o.PriorityBase,
		"suppressDuplicateQueueSubscriptions": &o.SuppressDuplicateQueues, "suppressDuplicateTopicSubscriptions": &o.SuppressDuplicateTopics,
		"bridgeTempDestinations": &o.BridgeTemporary, "staticBridge": &o.StaticOnly, "excludedDestinations": &o.Excluded,
		"dynamicallyIncludedDestinations": &o.Included, "staticallyIncludedDestinations": &o.Static,
	}
}

// everything is the list that includes as much as none does.
const everything = "[queue://>, topic://>]"

func (o *Options) properties() string {
	// With these, ActiveMQ reports its offline durable subscriptions too.
	values := map[string]string{"syncDurableSubs": "true", "dynamicallyIncludedDestinations": everything}
	if user, password := o.remoteLogin(); o.Duplex && user != "" {
		values["userName"], values["password"] = user, password
	}
	for name, field := range o.fields() {
		switch v := field.(type) {
		case *string:
			values[name] = *v
		case *bool:
			values[name] = strconv.FormatBool(*v)
		case *int:
			values[name] = strconv.Itoa(*v)
		case *[]message.Destination:
			var names []string
			for _, listed := range *v {
				for _, d := range listed.Parts() {
					names = append(names, d.String())
				}
			}
			if len(names) > 0 {
				values[name] = "[" + strings.Join(names, ", ") + "]"
			}
		}
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text.WriteString(name + "=")
		for _, unit := range utf16.Encode([]rune(values[name])) {
			if unit > ' ' && unit <= '~' && unit != '\\' {
				text.WriteByte(byte(unit))
			} else {
				fmt.Fprintf(&text, `\u%04X`, unit)
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// surrogates matches the two escapes in which Java writes a character beyond 16 bits, or an escaped backslash.
var surrogates = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

// parseProperties returns the options of the bridge back to a broker that has asked for duplex.
func parseProperties(text string) (*Options, error) {
	text = surrogates.ReplaceAllStringFunc(text, func(pair string) string {
		var high, low rune
		if _, err := fmt.Sscanf(pair, `\u%4x\u%4x`, &high, &low); err != nil {
			return pair
		}
		return string(utf16.DecodeRune(high, low))
	})
	values, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the bridge's settings cannot be read: %w", err)
	}
	o := DefaultOptions()
	for name, field := range o.fields() {
		value, given := values.Get(name)
		if !given {
			continue
		}
		switch v := field.(type) {
		case *string:
			*v = value
		case *bool:
			*v, err = strconv.ParseBool(value)
		case *int:
			*v, err = strconv.Atoi(value)
		case *[]message.Destination:
			if v != &o.Included || value != everything {
				*v = parseDestinations(value)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("the bridge's %s cannot be %.40q", name, value)
		}
	}
	o.Duplex, o.Prefetch = true, min(max(o.Prefetch, 1), math.MaxInt32)
	return &o, nil
}

func parseDestinations(text string) (list []message.Destination) {
	for name := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), ",") {
		name, _, _ = strings.Cut(strings.TrimSpace(name), "?")
		if d := message.ParseDestination(name, message.Queue); d.Name != "" {
			list = append(list, d)
		}
	}
	return list
}
