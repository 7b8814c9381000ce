package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"baton/broker/admin/api"
	"baton/failover/drill/perf"
	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// These are the width rows that work through stored messages.

func backlogOf(n int) perf.Options {
	return with(backlog(), func(o *perf.Options) { o.Messages, o.Mix.AnyOrder = int64(n), true })
}

func drained(n, consumers int, mix perf.Mix) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		o := backlogOf(n)
		o.Consumers, o.Mix.Sends, o.Mix.Subscriptions = consumers, mix.Sends, mix.Subscriptions
		return stompRate(o)(ctx, d, strings.Replace(name, "-", ".", 1), 0) // the policy for priorities goes by this name
	}
}

func selectedBacklog(n int) measurement {
	return drained(n, 10, perf.Mix{Sends: each(10, "shop", "s#"), Subscriptions: each(10, "selector", "shop = 's#'")})
}

func prioritizedBacklog(n int) measurement {
	return drained(n, 1, perf.Mix{Sends: each(10, "priority", "#")})
}

func groupedBacklog(n int) measurement {
	return drained(n, 4, perf.Mix{Sends: each(1000, "JMSXGroupID", "g#")})
}

// scheduled counts from the first send to the last delivery. The jobs are due after a millisecond.
func scheduled(n int) measurement {
	return mixed(with(durable(4, 1, 128, 256), func(o *perf.Options) { o.Messages, o.Mix.AnyOrder = int64(n), true }),
		perf.Mix{Sends: each(1, "AMQ_SCHEDULED_DELAY", "1")})
}

// store fills a queue, and returns how fast.
func (d *deployment) store(ctx context.Context, name string, n int, headers ...string) (float64, error) {
	o := backlogOf(n)
	o.Backlog, o.Consumers, o.Mix.Sends = false, 0, [][]string{headers}
	result, err := d.load(ctx, o, name, 0)
	return result.Throughput, err
}

// consume takes n stored messages, and fails if there are fewer.
func (d *deployment) consume(ctx context.Context, name string, n int, subscriptions ...[]string) (*perf.Result, error) {
	o := durable(0, 1, 128, 0)
	o.Messages, o.Mix.Subscriptions = int64(n), subscriptions
	return d.load(ctx, o, name, 0)
}

// expiry times the way to the dead letter queue and out of it, once a consumer comes to the expired messages.
func expiry(n int) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		rate, err := d.store(ctx, name+".trial", peerBacklog/4)
		if err != nil {
			return 0, 0, err
		}
		expires := time.Now().Add(time.Duration(2*float64(n)/rate*float64(time.Second)) + time.Second)
		if _, err := d.store(ctx, name, n, "expires", strconv.FormatInt(expires.UnixMilli(), 10)); err != nil {
			return 0, 0, err
		}
		time.Sleep(time.Until(expires))
		result, err := d.consume(ctx, name, n, []string{"destination", "/queue/ActiveMQ.DLQ"}, nil)
		return result.Throughput, result.BrokerCPU, err
	}
}

// onBacklog stores n messages in a queue, and gives the rate at which an operation gets through them.
func onBacklog(n int, operation func(ctx context.Context, d *deployment, queue string) (time.Duration, error)) measurement {
	return func(ctx context.Context, d *deployment, name string, _ time.Duration) (float64, float64, error) {
		name = d.fresh(name)
		if _, err := d.store(ctx, name, n); err != nil {
			return 0, 0, err
		}
		before := d.processorTime()
		took, err := operation(ctx, d, "bench."+name)
		return float64(n) / took.Seconds(), float64((d.processorTime() - before).Microseconds()) / float64(n), err
	}
}

func browse(n int) measurement {
	return onBacklog(n, func(ctx context.Context, d *deployment, queue string) (time.Duration, error) {
		s, err := session.Open(ctx, d.stomp(), time.Minute)
		if err != nil {
			return 0, err
		}
		defer s.Close()
		began := time.Now()
		s.Queue(stomp.Subscribe, "id", "0", "destination", "/queue/"+queue, "browser", "true")
		for seen := 0; ; seen++ {
			frame, err := s.Next()
			if err != nil {
				return 0, err
			}
			if string(frame.Get("browser")) == "end" {
				if seen != n {
					err = fmt.Errorf("the browser saw %d of %d messages", seen, n)
				}
				return time.Since(began), err
			}
		}
	})
}

func purge(n int) measurement {
	return onBacklog(n, func(ctx context.Context, d *deployment, queue string) (time.Duration, error) {
		return d.manage(ctx, n, "delete", queue)
	})
}

func move(n int) measurement {
	return onBacklog(n, func(ctx context.Context, d *deployment, queue string) (time.Duration, error) {
		return d.manage(ctx, n, "move", queue, queue+".moved")
	})
}

// manage asks Baton through its API, and ActiveMQ through JMX.
func (d *deployment) manage(ctx context.Context, n int, action string, queues ...string) (took time.Duration, err error) {
	if d.broker.name != baton.name {
		cmd := exec.CommandContext(ctx, "java", append([]string{peerFiles + "/Manage.java", d.master.admin.Address()}, queues...)...)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		if err == nil {
			_, err = fmt.Sscan(string(output), &took)
		}
		return took, err
	}
	request, began := api.Selection{Destination: "queue://" + queues[0], All: true}, time.Now()
	if len(queues) > 1 {
		request.To = "queue://" + queues[1]
	}
	var answer struct {
		Count int `json:"count"`
	}
	err = api.Client{URL: "http://" + d.master.admin.Address()}.Post(ctx, "/api/messages/"+action, request, &answer)
	if err == nil && answer.Count != n {
		err = fmt.Errorf("%s took %d of %d messages", action, answer.Count, n)
	}
	return time.Since(began), err
}

// catchUp wipes a slave, and measures the load from its start until it is in sync again.
func catchUp(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
	load := durable(128, 4, 128, 1)
	if len(d.nodes) == 1 {
		return stompRate(load)(ctx, d, name, warmUp)
	}
	kept := with(large(4, 100_000), func(o *perf.Options) { o.Consumers, o.Messages = 0, 2000 })
	if _, err := d.load(ctx, kept, name+".kept", 0); err != nil {
		return 0, 0, err
	}
	slave := d.nodes[0]
	if slave == d.master {
		slave = d.nodes[1]
	}
	slave.Kill()
	if err := os.RemoveAll(slave.directory + "/kahadb"); err != nil {
		return 0, 0, err
	}
	inSync := func() int { return len(allInSync.FindAllString(d.master.Log(), -1)) }
	before, began := inSync(), time.Now()
	if _, err := d.launch(slave); err != nil {
		return 0, 0, err
	}
	load.Messages = 128 * 100
	var messages float64
	for inSync() == before && time.Since(began) < startPatience {
		if _, err := d.load(ctx, load, name, 0); err != nil {
			return 0, 0, err
		}
		messages += float64(load.Messages)
	}
	figure := messages / time.Since(began).Seconds()
	_, err := d.consume(ctx, name+".kept", int(kept.Messages))
	return figure, missing, err
}
