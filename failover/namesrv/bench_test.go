package namesrv

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	"baton/internal/testenv"
)

// BenchmarkRoute asks over HTTP for routes among 1,000 masters, each on a connection of its own and
// with 1,000 destinations. The cases differ in how many groups have each destination.
func BenchmarkRoute(b *testing.B) {
	const nodes, destinations = 1000, 1000
	for _, sharing := range []int{10, nodes} {
		b.Run(fmt.Sprintf("groups=%d", sharing), func(b *testing.B) {
			queue := func(node, i int) string { return fmt.Sprintf("team%d.orders.%d", node/sharing, i) }
			s := listen(b, Options{})
			for n := range nodes {
				queues := make([]string, destinations)
				for i := range queues {
					queues[i] = queue(n, i)
				}
				join(b, node(fmt.Sprint("group", n), fmt.Sprintf("broker%d.example", n), 1, queues...), s)
				if (n+1)%sharing == 0 {
					testenv.Eventually(b, "the registrations", func() bool { return len(routesOf(b, s, queue(n, 0))) == sharing })
				}
			}
			runtime.GC()
			var times []time.Duration
			for i := 0; b.Loop(); i++ {
				began := time.Now()
				response, err := http.Get("http://" + s.Address() + "/v1/routes?queue=" + queue(i*7%nodes, i*13%destinations))
				must(b, err)
				if size, _ := io.Copy(io.Discard, response.Body); size < int64(100*sharing) {
					b.Fatalf("the answer has %d bytes", size)
				}
				response.Body.Close()
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(times[0].Seconds()*1e3, "fastest-ms")
			b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1e3, "p99-ms")
		})
	}
}
