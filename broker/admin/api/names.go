package api

import (
	"net"
	"net/url"
	"strings"

	"baton/protocol/message"
)

// prefixes has STOMP's forms too, which operators know from their clients.
var prefixes = map[string]message.DestinationKind{
	"queue://": message.Queue, "/queue/": message.Queue, "topic://": message.Topic, "/topic/": message.Topic,
}

// ParseDestination reads a name as an operator writes it. One with no prefix is a queue's.
func ParseDestination(text string) message.Destination {
	for prefix, kind := range prefixes {
		if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
			return message.Destination{Kind: kind, Name: text[len(prefix):]}
		}
	}
	return message.ParseDestination(text, message.Queue)
}

// IsLoopback reports whether a URL leads to the host on which it is used.
func IsLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
