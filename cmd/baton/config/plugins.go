package config

import (
	"regexp"
	"strings"
	"time"

	"baton/broker"
	"baton/cmd/baton/config/table"
)

func (r *reader) plugins() []table.Element {
	plugins := &r.config.Broker.Plugins
	return append(r.securityPlugins(),
		r.plugin("redeliveryPlugin", "Schedules a rejected message of a queue for more tries before it is a dead letter.", r.redeliveryPlugin),
		r.plugin("timeStampingBrokerPlugin", "Stamps messages with the broker's clock, keeping their time to live.", func(t *table.Table) {
			p := &broker.TimestampPlugin{}
			t.Millis("zeroExpirationOverride", &p.ZeroExpirationOverride, "The time to live of a message that has none; 0 is for ever.")
			t.Millis("ttlCeiling", &p.TTLCeiling, "The longest time to live; 0 is any.")
			t.Bool("futureOnly", &p.FutureOnly, "Never makes a message expire sooner.")
			t.Bool("processNetworkMessages", &p.ProcessNetworkMessages, "Also stamps messages that came over a bridge.")
			t.Then(func() { plugins.Timestamp = p })
		}),
		r.plugin("discardingDLQBrokerPlugin", "Drops dead letters, by the destination that they come from.", r.discardingPlugin),
		table.Define("statisticsBrokerPlugin", "Answers messages to `ActiveMQ.Statistics.>` with statistics.", func(t *table.Table) {
			t.Then(func() { plugins.Statistics = true })
		}),
		r.plugin("forcePersistencyModeBrokerPlugin", "Overrides the delivery mode of every message.", func(t *table.Table) {
			var persistent bool
			t.Bool("persistenceFlag", &persistent, "Whether all are persistent.")
			t.Then(func() { plugins.ForcePersistent = &persistent })
		}),
		table.Missed("runtimeConfigurationPlugin", "the file is not watched; send SIGHUP after changing it"),
		table.Missed("loggingBrokerPlugin openTelemetryPlugin", "Baton does not log or trace single messages; advisories report connections and consumers"),
		table.Missed("destinationsPlugin", "the store remembers queues by itself; list topics under <destinations>"),
		table.Ignored("connectionDotFilePlugin destinationDotFilePlugin", "the console shows connections and destinations"),
		table.Refused("multicastTraceBrokerPlugin udpTraceBrokerPlugin traceBrokerPathPlugin", "Baton does not trace messages; remove it"),
		table.Refused("virtualSelectorCacheBrokerPlugin subQueueSelectorCacheBrokerPlugin",
			"selectors are not remembered for absent consumers; use a compositeTopic with a filteredDestination for each"),
		table.Refused("camelRoutesBrokerPlugin shiroPlugin partitionBrokerPlugin", needsJava),
	)
}

// plugin defines a plugin of which a second would silently replace the first.
func (r *reader) plugin(name, doc string, describe func(*table.Table)) table.Element {
	return table.Define(name, doc, func(t *table.Table) {
		describe(t)
		t.Then(func() {
			if r.installed[name] {
				t.Errorf("a broker takes one <%s>; join the two", name)
			}
			r.installed[name] = true
		})
	})
}

func (r *reader) discardingPlugin(t *table.Table) {
	p := &broker.DiscardDLQPlugin{All: true, TemporaryQueues: true, TemporaryTopics: true}
	var only string
	t.Bool("dropAll", &p.All, "Drops them all.")
	t.Bool("dropTemporaryQueues", &p.TemporaryQueues, "Drops those of temporary queues.")
	t.Bool("dropTemporaryTopics", &p.TemporaryTopics, "Drops those of temporary topics.")
	t.Text("dropOnly", &only, "Drops those of the destinations that these regular expressions match, separated by spaces.")
	t.Ignore("reportInterval", "it concerns only ActiveMQ's log")
	t.Then(func() {
		p.Only = strings.Fields(only)
		checkPatterns(t, p.Only)
		r.config.Broker.Plugins.DiscardDLQ = p
	})
}

func checkPatterns(t *table.Table, patterns []string) {
	for _, pattern := range patterns {
		_, err := regexp.Compile(pattern)
		t.Check(err)
	}
}

func (r *reader) redeliveryPlugin(t *table.Table) {
	p := &broker.RedeliveryPlugin{FallbackToDeadLetter: true, SendToDLQIfExceeded: true}
	entry := func(isDefault bool) table.Element {
		return table.Define("redeliveryPolicy", "The tries for some destinations.", func(t *table.Table) { redeliveryPolicy(t, p, isDefault) })
	}
	t.Bool("fallbackToDeadLetter", &p.FallbackToDeadLetter, "`false` drops a message that no policy covers.")
	t.Bool("sendToDlqIfMaxRetriesExceeded", &p.SendToDLQIfExceeded, "`false` drops a message that is out of tries.")
	t.Child("redeliveryPolicyMap", table.Define("redeliveryPolicyMap", "The closest entry applies, else the default.", func(t *table.Table) {
		t.Child("defaultEntry", entry(true))
		t.Children("redeliveryPolicyEntries", entry(false))
	}))
	t.Then(func() {
		if !r.config.Broker.Scheduler {
			t.Errorf(`<redeliveryPlugin> needs the scheduler; remove schedulerSupport="false"`)
		}
		r.config.Broker.Plugins.Redelivery = p
	})
}

func redeliveryPolicy(t *table.Table, plugin *broker.RedeliveryPlugin, isDefault bool) {
	p := broker.RedeliveryPolicy{MaxRedeliveries: 6, InitialDelay: time.Second, Delay: time.Second}
	var backOff, spread bool
	multiplier, percent := 5.0, 15
	destinationOfEntry(t, &p.Destination, isDefault)
	t.Int("maximumRedeliveries", &p.MaxRedeliveries, -1, "How many; -1 is any number.")
	t.Millis("initialRedeliveryDelay", &p.InitialDelay, "The wait before the first.")
	t.Millis("redeliveryDelay", &p.Delay, "The wait before later ones.")
	t.Bool("useExponentialBackOff", &backOff, "Makes each wait longer than the last.")
	t.Float("backOffMultiplier", &multiplier, "By this factor.")
	t.Millis("maximumRedeliveryDelay", &p.MaxDelay, "The longest wait; 0 is any.")
	t.Bool("useCollisionAvoidance", &spread, "Varies each wait at random.")
	t.Range("collisionAvoidancePercent", &percent, 0, 100, "By up to this share.")
	t.Ignore("preDispatchCheck", "it concerns only clients")
	t.Then(func() {
		if backOff {
			p.Multiplier = multiplier
		}
		if spread {
			p.Jitter = float64(percent) / 100
		}
		plugin.Policies = append(plugin.Policies, p)
	})
}
