package admin_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
)

func deployed(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "deploy", name))
	must(t, err)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", cmd, err, output)
	}
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", filepath.Join(testenv.Root(t), "deploy", "prometheus.yaml"))
	promtool(t, "", "test", "rules", "testdata/alerts.yaml")
}

// startPrometheus runs the example config on some nodes, and returns a function that counts the series of a query.
func startPrometheus(t *testing.T, nodes ...*node) func(query string) int {
	directory, address, targets := t.TempDir(), testenv.Address(t), ""
	for _, n := range nodes {
		targets += `"` + n.Admin + `", `
	}
	config := strings.NewReplacer("15s", "1s", `"127.0.0.1:8161", "127.0.0.1:8162"`, targets,
		"alerts.yaml", filepath.Join(testenv.Root(t), "deploy", "alerts.yaml")).Replace(deployed(t, "prometheus.yaml"))
	if strings.Contains(config, ":816") {
		t.Fatal("the example's targets were not replaced")
	}
	must(t, os.WriteFile(filepath.Join(directory, "config"), []byte(config), 0o600))
	process := testenv.Start(t, "prometheus", exec.Command("prometheus", "--config.file", filepath.Join(directory, "config"),
		"--storage.tsdb.path", filepath.Join(directory, "data"), "--web.listen-address", address))
	must(t, process.Await(testenv.Context(t), func() bool { return strings.Contains(process.Log(), "ready to receive web requests") }))
	return func(query string) int {
		var answer struct {
			Data struct {
				Result []any `json:"result"`
			} `json:"data"`
		}
		if err := (api.Client{URL: "http://" + address}).Get(testenv.Context(t), "/api/v1/query", url.Values{"query": {query}}, &answer); err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		return len(answer.Data.Result)
	}
}

var metricName = regexp.MustCompile(`\b(baton|activemq|process)_\w+`)

func TestPrometheusScrapesAGroup(t *testing.T) {
	t.Parallel()
	config := testenv.Config(t, "replicated.xml", "/baton/replicated", "/baton/scraped", "<persistenceAdapter>", bridgeTo(start(t, ""))+"<persistenceAdapter>")
	properties := testenv.Properties{"zk.address": testenv.SharedZooKeeper(t)}
	master := nodeOf(t, testenv.Baton(t, config, properties)).serving()
	slave := nodeOf(t, testenv.Baton(t, config, properties))
	series := startPrometheus(t, master, slave)
	master.populate()
	master.send("back\\slash\nnew line", "1", "2")
	_ = master.dial().Try("SEND", "", "destination", "/queue/not\xffUTF-8") // Whether or not it is taken, the scrape must work.
	master.awaitReadySlave()
	await := func(query string) { testenv.Eventually(t, query, func() bool { return series(query) > 0 }) }
	for _, query := range []string{
		`sum(up) == 2`, `sum(baton_master) == 1`, `baton_replica_in_sync == 1`, `baton_sync_duration_seconds_count > 0`,
		`activemq_queue_queue_size{destination="orders"} == 3`, `activemq_queue_queue_size{destination="back\\slash\nnew line"} == 2`,
		`baton_subscription_messages{subscription="all-news"} == 2`, `baton_bridge_connected{bridge="hub"} == 1`,
	} {
		await(query)
	}
	promtool(t, master.page("/metrics"), "check", "metrics")
	promtool(t, slave.page("/metrics"), "check", "metrics")

	dashboard := deployed(t, "grafana-dashboard.json")
	for _, name := range metricName.FindAllString(dashboard+deployed(t, "alerts.yaml"), -1) {
		await(name)
	}
	variables := strings.NewReplacer("$job", "baton", "$destination", ".*", "$__rate_interval", "1m")
	for _, panel := range decoded[object](t, dashboard)["panels"].([]any) {
		for _, target := range panel.(object)["targets"].([]any) {
			await(variables.Replace(target.(object)["expr"].(string)))
		}
	}

	master.Kill()
	await(`baton_master{instance="` + slave.Admin + `"} == 1 and baton_epoch > 1`)
}
