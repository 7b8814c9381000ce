package config

import (
	"slices"
	"strings"

	"baton/broker"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	"baton/protocol/message"
	"baton/protocol/selector"
)

const mirrorPrefix = "VirtualTopic.Mirror."

// destinationElements returns <queue> and <topic>, which add to a list.
func destinationElements(list *[]message.Destination) []table.Element {
	describe := func(kind message.DestinationKind) func(*table.Table) {
		return func(t *table.Table) {
			var name, label string
			t.Text("physicalName constructor-arg", &name, "Its name.")
			t.Text("name", &label, "Its name, if there is no `physicalName`.")
			t.Then(func() {
				if name == "" {
					name = label
				}
				if bare, _, hasOptions := strings.Cut(name, "?"); hasOptions {
					name = strings.TrimSpace(bare)
					t.Reportf(report.Warning, "the options after the ? in the name of %s have no effect", name)
				}
				if name != "" {
					checkWildcards(t, message.ParseDestination(name, kind))
					*list = append(*list, message.ParseDestination(name, kind))
				} else if t.Sound() {
					t.Errorf("a destination needs a physicalName")
				}
			})
		}
	}
	return []table.Element{
		table.Define("queue ActiveMQQueue", "A queue. Under `destinations`, it is made at the start and never removed as idle.", describe(message.Queue)),
		table.Define("topic ActiveMQTopic", "A topic. Under `destinations`, it is made at the start and never removed as idle.", describe(message.Topic)),
	}
}

// checkWildcards warns of a name such as orders*, which looks like a pattern and is none.
func checkWildcards(t *table.Table, d message.Destination) {
	for _, part := range d.Parts() {
		for segment := range strings.SplitSeq(part.Name, ".") {
			if len(segment) > 1 && strings.ContainsAny(segment, "*>") {
				t.Reportf(report.Warning, "%s matches only that very name, as in ActiveMQ: a wildcard must stand alone between dots, as in orders.* or orders.>", part.Name)
			}
		}
	}
}

// checkSource judges the name of a virtual destination.
func checkSource(t *table.Table, d message.Destination) {
	checkWildcards(t, d)
	if d.IsAdvisory() {
		t.Errorf("advisories go only to their own subscribers, and cannot be forwarded; remove this, and subscribe to %s itself", d.Name)
	}
}

func (r *reader) checkDeclared(t *table.Table) {
	for _, declared := range r.config.Broker.Destinations {
		if slices.ContainsFunc(declared.Parts(), message.Destination.IsTemporary) {
			t.Errorf("%s cannot be under <destinations>: a temporary destination belongs to a connection; remove it", declared)
		}
	}
}

func (r *reader) interceptors() []table.Element {
	return []table.Element{
		table.Define("virtualDestinationInterceptor", "Routes of the broker's own. They replace the default virtual topic.", func(t *table.Table) {
			t.Children("virtualDestinations",
				table.Define("virtualTopic", "Copies a topic's messages into each existing queue that is named prefix + topic + postfix.", r.virtualTopic),
				table.Define("compositeQueue", "Forwards what is sent to a queue.", func(t *table.Table) { r.composite(t, message.Queue) }),
				table.Define("compositeTopic", "Forwards what is sent to a topic.", func(t *table.Table) { r.composite(t, message.Topic) }))
		}),
		table.Define("mirroredQueue", "Copies each message that is sent to a queue to the topic prefix + queue + postfix.", func(t *table.Table) {
			mirror := &broker.Mirror{Prefix: mirrorPrefix}
			t.Text("prefix", &mirror.Prefix, "Goes before the queue's name.")
			t.Text("postfix", &mirror.Postfix, "Goes after it.")
			t.Ignore("copyMessage", alwaysCopied)
			t.Then(func() { r.config.Broker.Mirror = mirror })
		}),
	}
}

const alwaysCopied = "each destination gets a copy of its own, and all are stored in one step"

func (r *reader) virtualTopic(t *table.Table) {
	v := broker.VirtualTopic{Name: ">", Prefix: "Consumer.*."}
	t.Text("name", &v.Name, "The topics.")
	t.Text("prefix", &v.Prefix, "Goes before the topic's name.")
	t.Text("postfix", &v.Postfix, "Goes after it.")
	t.Bool("selectorAware", &v.SelectorAware, "Copies only what a present consumer of the queue would take.")
	t.Bool("local", &v.Local, "Leaves out messages that came over a bridge.")
	t.Ignore("concurrentSend transactedSend", alwaysCopied)
	t.Only(report.Warning, "dropOnResourceLimit", "false", "a full queue holds the producer back, and loses nothing")
	t.Only(report.Warning, "setOriginalDestination", "true", "a copy always names the topic as its original destination")
	t.Then(func() {
		checkSource(t, message.NewTopic(v.Name))
		for _, topic := range message.NewTopic(v.Name).Parts() {
			rule := v
			rule.Name = topic.Name
			r.config.Broker.VirtualTopics = append(r.config.Broker.VirtualTopics, rule)
		}
	})
}

func (r *reader) composite(t *table.Table, kind message.DestinationKind) {
	c := broker.Composite{Destination: message.Destination{Kind: kind}, ForwardOnly: true}
	var plain []message.Destination
	t.Text("name", &c.Destination.Name, "The destination that producers send to.")
	t.Bool("forwardOnly", &c.ForwardOnly, "`false` keeps a copy in that destination too.")
	t.Bool("sendWhenNotMatched", &c.SendWhenNotMatched, "Keeps there what no filter took.")
	t.Children("forwardTo", append(destinationElements(&plain),
		table.Define("filteredDestination", "A target that gets only some messages.", func(t *table.Table) { filteredDestination(t, &c) }))...)
	t.Ignore("concurrentSend copyMessage", alwaysCopied)
	t.Then(func() {
		for _, destination := range plain {
			c.Forward = append(c.Forward, broker.Forward{Destination: destination})
		}
		if t.Require("name", "forwardTo") {
			checkSource(t, c.Destination)
			r.config.Broker.Composites = append(r.config.Broker.Composites, c)
		}
	})
}

func filteredDestination(t *table.Table, c *broker.Composite) {
	var f broker.Forward
	t.Text("selector", &f.Selector, "The JMS selector that a message must match.")
	destinationOfEntry(t, &f.Destination, false)
	t.Then(func() {
		if _, err := selector.Parse(f.Selector); t.Check(err) {
			c.Forward = append(c.Forward, f)
		}
	})
}
