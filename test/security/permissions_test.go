// Package security_test checks logins, permissions, TLS and reloads on running brokers.
package security_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// trial is one case of the table, on one broker.
type trial struct {
	t       *testing.T
	address string
	// expected only chooses how long to wait for a message.
	expected bool
}

// as logs in with the name as the password, or anonymously if it is "".
func (x trial) as(user string) *probe.Client {
	if user == "" {
		return probe.Dial(x.t, x.address)
	}
	return probe.Dial(x.t, x.address, "login", user, "passcode", user)
}

// accepted fails the test if something is refused for another reason than permission.
func (x trial) accepted(err error) bool {
	if err != nil && !strings.Contains(err.Error(), "not authorized") && !strings.Contains(err.Error(), "password is invalid") {
		x.t.Fatal(err)
	}
	return err == nil
}

// hears reports whether a message arrives whose destination or body has the text.
func (x trial) hears(c *probe.Client, text string) bool {
	patience := probe.Quiet
	if x.expected {
		patience = testenv.Patience
	}
	for m := c.Poll(patience); m != nil; m = c.Poll(patience) {
		if strings.Contains(m.Header.Get("destination")+" "+string(m.Body), text) {
			return true
		}
	}
	return false
}

type attempt func(trial) bool

func logsIn(user, password string) attempt {
	return func(x trial) bool {
		_, err := probe.TryDial(x.t, x.address, "login", user, "passcode", password)
		return x.accepted(err)
	}
}

func sends(user, destination string, headers ...string) attempt {
	return func(x trial) bool {
		return x.accepted(x.as(user).Try(frame.SEND, "", append(headers, "destination", destination)...))
	}
}

func subscribes(user, destination string, headers ...string) attempt {
	return func(x trial) bool {
		return x.accepted(x.as(user).Try(frame.SUBSCRIBE, "", append(headers, "id", "1", "destination", destination)...))
	}
}

// overhears is whether the user, by subscribing to one destination, gets what the admin sends to another.
func overhears(subscribed, sent string) attempt {
	return func(x trial) bool {
		c := x.as("user")
		if !x.accepted(c.Try(frame.SUBSCRIBE, "", "id", "1", "destination", subscribed)) {
			return false
		}
		x.as("admin").Send(sent, "for "+sent)
		return x.hears(c, sent[strings.LastIndex(sent, "/")+1:])
	}
}

// reaches is whether what the user sends to one destination arrives at another.
func reaches(sent, watched string, headers ...string) attempt {
	return func(x trial) bool {
		c := x.as("admin").Subscribe(watched)
		return x.accepted(x.as("user").Try(frame.SEND, "smuggled", append(headers, "destination", sent)...)) && x.hears(c, "smuggled")
	}
}

// browsesJob is whether the user can list a job that the admin has scheduled for a destination.
func browsesJob(destination string) attempt {
	return func(x trial) bool {
		x.as("admin").Send(destination, "job for "+destination, "AMQ_SCHEDULED_DELAY", "3600000")
		replies := "/queue/open.jobs." + filepath.Base(destination)
		c := x.as("user").Subscribe(replies)
		c.Send("/topic/ActiveMQ.Scheduler.Management", "", "AMQ_SCHEDULER_ACTION", "BROWSE", "reply-to", replies)
		return x.hears(c, "job for "+destination)
	}
}

// removesJob is whether the user can keep a job of the admin's from being listed again.
func removesJob(destination string) attempt {
	return func(x trial) bool {
		const management = "/topic/ActiveMQ.Scheduler.Management"
		admin := x.as("admin").Subscribe("/queue/secret.jobs")
		admin.Send(destination, "to be removed", "AMQ_SCHEDULED_DELAY", "3600000")
		x.accepted(x.as("user").Try(frame.SEND, "", "destination", management, "AMQ_SCHEDULER_ACTION", "REMOVEALL"))
		admin.Send(management, "", "AMQ_SCHEDULER_ACTION", "BROWSE", "reply-to", "/queue/secret.jobs")
		x.expected = !x.expected
		return !x.hears(admin, "to be removed")
	}
}

// divertsJobs is whether the user can have the broker write its list of jobs to a destination.
func divertsJobs(replies string) attempt {
	return func(x trial) bool {
		watcher, user := x.as("admin").Subscribe(replies), x.as("user")
		user.Send("/queue/open.job", "smuggled", "AMQ_SCHEDULED_DELAY", "3600000")
		err := user.Try(frame.SEND, "", "destination", "/topic/ActiveMQ.Scheduler.Management", "AMQ_SCHEDULER_ACTION", "BROWSE", "reply-to", replies)
		return x.accepted(err) && x.hears(watcher, "smuggled")
	}
}

// asksForStatistics is whether the user, who has no entry for them, gets the broker's statistics.
func asksForStatistics(prefix string) attempt {
	return func(x trial) bool {
		c := x.as("user").Subscribe("/queue/open.statistics", "transformation", "jms-map-json")
		return c.Try(frame.SEND, "", "destination", prefix+"ActiveMQ.Statistics.Broker", "reply-to", "/queue/open.statistics") == nil &&
			x.hears(c, "brokerName")
	}
}

type verdict int

const (
	denied verdict = iota
	allowed
	// stricter is allowed by ActiveMQ and denied by Baton. docs/security.md gives the reason for each.
	stricter
)

var permissionCases = []struct {
	name    string
	attempt attempt
	verdict verdict
}{
	{"right password", logsIn("user", "user"), allowed},
	{"wrong password", logsIn("user", "admin"), denied},
	{"unknown user", logsIn("nobody", "nobody"), denied},

	{"send under a wildcard entry", sends("user", "/queue/open.a.b"), allowed},
	{"send to the stem of a wildcard entry", sends("user", "/queue/open"), allowed},
	{"send with no entry", sends("user", "/queue/secret.a"), denied},
	{"subscribe with no entry", subscribes("user", "/queue/secret.a"), denied},
	{"browse with no entry", subscribes("user", "/queue/secret.forwarded", "browser", "true"), denied},
	{"an entry for a queue is none for a topic", sends("user", "/topic/fixed.declared"), denied},
	{"entries add up", sends("admin", "/queue/open.public"), allowed},
	{"use a declared queue without admin", sends("user", "/queue/fixed.declared"), allowed},
	{"create by sending without admin", sends("user", "/queue/fixed.new"), denied},
	{"create by subscribing without admin", subscribes("user", "/queue/fixed.new"), denied},
	{"anonymous group", sends("", "/queue/open.public"), allowed},
	{"anonymous elsewhere", sends("", "/queue/open.a.b"), denied},
	{"the group *", sends("", "/queue/inbox"), allowed},
	{"write is not read", subscribes("user", "/queue/inbox"), denied},
	{"temporary queue", subscribes("user", "/temp-queue/a"), allowed},
	{"temporary queue, not in the group", subscribes("", "/temp-queue/a"), denied},

	{"wildcard within an entry", overhears("/topic/open.*", "/topic/open.news"), allowed},
	{"wildcard above an entry", subscribes("user", "/topic/>"), denied},
	{"wildcard > beside an entry", subscribes("user", "/topic/mixed.>"), denied},
	{"wildcard * beside an entry, for that entry", overhears("/topic/mixed.*", "/topic/mixed.mine"), allowed},
	{"wildcard * beside an entry, for a sibling", overhears("/topic/mixed.*", "/topic/mixed.theirs"), denied},
	{"wildcard * beside an entry, for a sibling queue", overhears("/queue/mixed.*", "/queue/mixed.theirs"), denied},
	{"wildcard deeper than an entry", overhears("/topic/shallow.>", "/topic/shallow.a.b"), denied},

	{"composite of allowed parts", reaches("/queue/open.c,/queue/open.d", "/queue/open.d"), allowed},
	{"composite send with a denied part", reaches("/queue/open.c,/queue/secret.c", "/queue/secret.c"), denied},
	{"composite subscription with a denied part", overhears("/queue/open.e,/queue/secret.e", "/queue/secret.e"), denied},
	{"composite subscription waits for a part without admin", overhears("/queue/fixed.declared,/queue/fixed.late", "/queue/fixed.late"), allowed},
	{"composite of a temporary and a denied part", reaches("/temp-queue/a,/queue/secret.f", "/queue/secret.f"), stricter},
	{"two composite queues both apply", reaches("/queue/open.both", "/queue/open.second"), allowed},
	{"composite queue to an allowed target", reaches("/queue/open.toOpen", "/queue/open.forwarded"), allowed},
	{"composite queue to a denied target", reaches("/queue/open.toSecret", "/queue/secret.forwarded"), stricter},

	{"virtual topic that may be read", overhears("/queue/Consumer.user.VirtualTopic.open", "/topic/VirtualTopic.open"), allowed},
	{"virtual topic that may not be read", overhears("/queue/Consumer.user.VirtualTopic.secret", "/topic/VirtualTopic.secret"), stricter},
	{"virtual topics by * beside an entry", overhears("/queue/Consumer.user.VirtualTopic.*", "/topic/VirtualTopic.sibling"), stricter},
	{"virtual topics by * within an entry", overhears("/queue/Consumer.user.VirtualTopic.shallow.*", "/topic/VirtualTopic.shallow.a"), allowed},
	{"virtual topics by > deeper than an entry", overhears("/queue/Consumer.user.VirtualTopic.shallow.>", "/topic/VirtualTopic.shallow.a.b"), stricter},
	{"virtual topic into another's queue", reaches("/topic/VirtualTopic.open", "/queue/Consumer.admin.VirtualTopic.open"), allowed},
	{"virtual topic that may not be written", reaches("/topic/VirtualTopic.closed", "/queue/Consumer.admin.VirtualTopic.closed"), denied},

	{"advisory with no entry", subscribes("", "/topic/ActiveMQ.Advisory.Connection"), denied},
	{"advisory with a message that may be read", overhears("/topic/ActiveMQ.Advisory.MessageDelivered.Queue.open.advised", "/queue/open.advised"), allowed},
	{"advisory with a message that may not be read", overhears("/topic/ActiveMQ.Advisory.MessageDelivered.>", "/queue/secret.advised"), stricter},
	{"advisory with a copy from a virtual topic that may not be read",
		overhears("/topic/ActiveMQ.Advisory.MessageDelivered.Queue.Consumer.>", "/topic/VirtualTopic.advised"), stricter},

	{"statistics with no entry", asksForStatistics("/queue/"), denied},
	{"statistics by the name of a temporary queue", asksForStatistics("/remote-temp-queue/"), stricter},

	{"scheduled send", reaches("/queue/open.later", "/queue/open.later", "AMQ_SCHEDULED_DELAY", "10"), allowed},
	{"scheduled send with no entry", reaches("/queue/secret.later", "/queue/secret.later", "AMQ_SCHEDULED_DELAY", "10"), denied},
	{"list a job that may be read", browsesJob("/queue/open.job"), allowed},
	{"list a job that may not be read", browsesJob("/queue/secret.job"), stricter},
	{"have jobs listed to a denied queue", divertsJobs("/queue/secret.replies"), stricter},
	{"remove a job that may be written", removesJob("/queue/open.job"), allowed},
	{"remove a job that may not be written", removesJob("/queue/secret.job"), stricter},

	{"JMSXUserID cannot be forged", func(x trial) bool {
		c := x.as("user").Subscribe("/queue/open.signed")
		c.Send("/queue/open.signed", "", "JMSXUserID", "admin")
		return c.Next().Header.Get("JMSXUserID") == "user"
	}, allowed},
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	config, err := filepath.Abs("testdata/permissions.xml")
	if err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, broker *testenv.Broker, isBaton bool) {
		broker.WaitMaster()
		for _, c := range permissionCases {
			t.Run(c.name, func(t *testing.T) {
				want := c.verdict == allowed || c.verdict == stricter && !isBaton
				if got := c.attempt(trial{t, broker.STOMP, want}); got != want {
					t.Errorf("allowed is %v, want %v", got, want)
				}
			})
		}
	}
	t.Run("Baton", func(t *testing.T) {
		t.Parallel()
		run(t, testenv.Baton(t, config, nil), true)
	})
	t.Run("ActiveMQ", func(t *testing.T) {
		t.Parallel()
		run(t, testenv.ActiveMQ(t, testenv.DebianActiveMQ(t), config, nil), false)
	})
}

func TestAMirrorNeedsTheRightToReadItsQueue(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.start(`<destinationInterceptors><mirroredQueue prefix="V.tap."/>
		<virtualDestinationInterceptor><virtualDestinations><virtualTopic name="V.>" prefix="For.*."/></virtualDestinations></virtualDestinationInterceptor>
		</destinationInterceptors>`+secured("mine,For.ann.>,topic://V.>"), "tcp", "stomp", "")
	x := trial{t: t}
	for destination, want := range map[string]bool{
		"/topic/V.tap.mine": true, "/topic/V.tap.theirs": false, "/topic/V.>": true,
		"/queue/For.ann.V.tap.mine": true, "/queue/For.ann.V.tap.theirs": false,
		"/queue/For.ann.V.news.>": true, "/queue/For.ann.V.tap.*": false, "/queue/For.ann.V.>": false,
	} {
		if got := x.accepted(must(s.login("ann", "first-secret")).Try(frame.SUBSCRIBE, "", "id", "1", "destination", destination)); got != want {
			t.Errorf("%s: allowed is %v", destination, got)
		}
	}
}
