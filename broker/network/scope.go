package network

import (
	"math"
	"slices"
	"strings"

	"baton/protocol/message"
)

func covers(patterns []message.Destination, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(pattern message.Destination) bool {
		if pattern.IsComposite() {
			return covers(pattern.Parts(), d)
		}
		return pattern.Matches(d)
	})
}

// admits reports whether the bridge carries a destination, or some of those of a pattern.
func (o *Options) admits(d message.Destination) bool {
	switch {
	case d.IsTemporary():
		return o.BridgeTemporary
	case covers(o.Excluded, d):
		return false
	}
	return len(o.Included) == 0 || covers(o.Included, d) || covers(o.Static, d) || d.IsPattern() && slices.ContainsFunc(o.Included, d.Matches)
}

// suppresses reports whether a route to a destination gives way to a shorter one. That of a pattern
// cannot if the bridge carries only a part of it, nor can its rivals count on it.
func (o *Options) suppresses(d message.Destination) bool {
	if d.IsPattern() && len(o.Included)+len(o.Excluded) > 0 {
		return false
	}
	return d.IsQueue() && o.SuppressDuplicateQueues || d.IsTopic() && o.SuppressDuplicateTopics
}

// priority returns the rank of a far consumer that is so many bridges away.
func (o *Options) priority(own int8, hops int) int8 {
	if !o.DecreasePriority {
		return own
	}
	return int8(min(max(o.PriorityBase-hops+1, math.MinInt8), math.MaxInt8))
}

// advisories returns the far topics that report demand.
func (o *Options) advisories() message.Destination {
	var events []string
	for _, included := range o.Included {
		for _, d := range included.Parts() {
			switch d.Kind {
			case message.Queue:
				events = append(events, "Consumer.Queue."+d.Name)
			case message.Topic:
				events = append(events, "Consumer.Topic."+d.Name)
			}
		}
	}
	if len(events) == 0 {
		events = append(events, "Consumer.>")
	}
	if o.BridgeTemporary {
		events = append(events, "TempQueue", "TempTopic")
	}
	return message.NewTopic(message.AdvisoryPrefix + strings.Join(events, ","+message.AdvisoryPrefix))
}

func (o *Options) remoteLogin() (user, password string) {
	if o.RemoteUser != "" {
		return o.RemoteUser, o.RemotePassword
	}
	return o.User, o.Password
}
