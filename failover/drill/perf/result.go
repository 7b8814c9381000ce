package perf

import (
	"fmt"
	"syscall"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// Result is what a run measured. Rates and latencies cover the measured phase, counts the whole run.
type Result struct {
	Workload Options `json:"workload"`
	Seconds  float64 `json:"seconds"`
	// Throughput is deliveries a second or, with no consumers, SendRate.
	Throughput float64 `json:"throughput"`
	SendRate   float64 `json:"send_rate"`
	// Delivery runs from a send to its delivery, Receipt from a send to its receipt.
	Delivery *Latency `json:"delivery_latency,omitempty"`
	Receipt  *Latency `json:"receipt_latency,omitempty"`
	// These are microseconds of processor time for each message that counts towards Throughput.
	ClientCPU float64 `json:"client_cpu_us"`
	BrokerCPU float64 `json:"broker_cpu_us,omitempty"`

	Sent      int64 `json:"sent"`
	Received  int64 `json:"received"`
	Missing   int64 `json:"missing"`
	Repeated  int64 `json:"repeated"`
	Reordered int64 `json:"reordered"`
	// Leftover counts messages of earlier runs, which were consumed and otherwise ignored.
	Leftover int64 `json:"leftover"`
}

// Err tells whether the broker failed to deliver each message once and in its producer's order.
func (r *Result) Err() error {
	if r.Missing+r.Repeated+r.Reordered == 0 {
		return nil
	}
	return fmt.Errorf("%d messages were missing, %d repeated and %d reordered", r.Missing, r.Repeated, r.Reordered)
}

// Latency holds percentiles, to within 1%.
type Latency struct {
	P50  time.Duration `json:"p50_ns"`
	P90  time.Duration `json:"p90_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p999_ns"`
	Max  time.Duration `json:"max_ns"`
}

// histogram counts microseconds.
type histogram struct{ *hdr.Histogram }

const longestLatency = time.Hour

func newHistogram() histogram { return histogram{hdr.New(1, longestLatency.Microseconds(), 2)} }

func (h histogram) record(latency time.Duration) {
	_ = h.RecordValue(min(max(latency, 0), longestLatency).Microseconds())
}

func (h histogram) percentiles() *Latency {
	if h.TotalCount() == 0 {
		return nil
	}
	at := func(percentile float64) time.Duration {
		return time.Duration(h.ValueAtPercentile(percentile)) * time.Microsecond
	}
	return &Latency{at(50), at(90), at(99), at(99.9), at(100)}
}

// sample is the state of a run at one instant.
type sample struct {
	at, clientCPU, brokerCPU time.Duration
	sent, received           int64
}

func (r *run) sample() sample {
	s := sample{at: r.now()}
	sent, confirmed, received := r.counts()
	if s.sent, s.received = confirmed, received; r.Outstanding == 0 {
		s.sent = sent
	}
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		s.clientCPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	if r.BrokerCPU != nil {
		s.brokerCPU = r.BrokerCPU()
	}
	return s
}

// finalSample is dated by the last delivery, rather than by when the run noticed it.
func (r *run) finalSample() sample {
	s := r.sample()
	if s.received > 0 {
		s.at = 0
		for _, c := range r.consumers {
			s.at = max(s.at, time.Duration(c.lastAt.Load()))
		}
	}
	return s
}

func (r *run) result(first, last sample) *Result {
	result := &Result{Workload: r.Options, Seconds: (last.at - first.at).Seconds()}
	messages := float64(last.received - first.received)
	if r.Consumers == 0 {
		messages = float64(last.sent - first.sent)
	}
	result.Throughput, result.SendRate = messages/result.Seconds, float64(last.sent-first.sent)/result.Seconds
	result.ClientCPU = float64((last.clientCPU - first.clientCPU).Microseconds()) / max(messages, 1)
	result.BrokerCPU = float64((last.brokerCPU - first.brokerCPU).Microseconds()) / max(messages, 1)

	receipt, delivery := newHistogram(), newHistogram()
	for _, p := range r.producers {
		receipt.Merge(p.latency.Histogram)
	}
	for _, c := range r.consumers {
		delivery.Merge(c.latency.Histogram)
		result.Reordered += c.reordered
		result.Leftover += c.leftover
	}
	result.Receipt, result.Delivery = receipt.percentiles(), delivery.percentiles()
	result.Sent, _, result.Received = r.counts()
	unique := r.uniqueDeliveries(result.Received)
	result.Missing, result.Repeated = max(r.expected(result.Sent)-unique, 0), result.Received-unique
	return result
}

// uniqueDeliveries counts each message once or, on a topic, once for each consumer that got it.
func (r *run) uniqueDeliveries(received int64) (count int64) {
	if r.Producers == 0 {
		return received
	}
	for producer := range r.Producers {
		var shared []sequences
		for _, c := range r.consumers {
			if r.copies() > 1 {
				count += distinct(c.seen[producer])
			} else {
				shared = append(shared, c.seen[producer])
			}
		}
		count += distinct(shared...)
	}
	return count
}
