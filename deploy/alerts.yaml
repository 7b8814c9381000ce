# Prometheus alert rules. Each job whose name starts with "baton" is one group: see prometheus.yaml.
groups:
  - name: baton
    rules:
      - alert: BatonNoMaster
        expr: max by (job) (up{job=~"baton.*"}) unless max by (job) (baton_master) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No Baton node of {{ $labels.job }} serves clients"
      - alert: BatonSeveralMasters
        expr: sum by (job) (baton_master) > 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has several masters: its nodes do not share one lock, or it holds several groups"
      - alert: BatonNodeDown
        expr: up{job=~"baton.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: BatonNoReadySlave
        expr: baton_ready_slaves == 0 and baton_master == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No slave could take over from {{ $labels.instance }}"
      - alert: BatonFailingOverOften
        expr: max by (job) (changes(baton_master[15m])) >= 4
        labels: { severity: warning }
        annotations:
          summary: "The master of {{ $labels.job }} keeps changing; the console's overview has the causes"
      - alert: BatonReplicaBehind
        expr: baton_replica_in_sync == 0 or baton_replica_lag_seconds > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The replica {{ $labels.replica }} is behind its master"
      - alert: BatonNearLimit
        expr: baton_usage_bytes / (baton_limit_bytes > 0) > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its {{ $labels.resource }} limit"
      - alert: BatonProducersBlocked
        expr: baton_blocked_connections > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A limit holds producers back on {{ $labels.instance }}"
      - alert: BatonSlowSync
        expr: histogram_quantile(0.99, rate(baton_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The store of {{ $labels.instance }} is slow to make sends durable"
      - alert: BatonQueueNotConsumed
        expr: >-
          activemq_queue_queue_size{job=~"baton.*", destination!~"(.*[.])?DLQ([.].*)?"} > 0
          and increase(activemq_queue_dequeue_count[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Nothing leaves the queue {{ $labels.destination }}"
      - alert: BatonDeadLetters
        expr: activemq_queue_queue_size{job=~"baton.*", destination=~"(.*[.])?DLQ([.].*)?"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Dead letters wait in {{ $labels.destination }}"
      - alert: BatonBridgeDown
        expr: baton_bridge_connected == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The bridge {{ $labels.bridge }} to {{ $labels.remote }} is down"
