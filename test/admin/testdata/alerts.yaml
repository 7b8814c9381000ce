# For `promtool test rules`. ALERTS shows all that fire, so each case also proves that no other does.
rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: a healthy pair, through one failover
    interval: 1m
    input_series:
      - { series: 'up{job="baton", instance="a"}', values: 1x30 }
      - { series: 'baton_master{job="baton", instance="a"}', values: 1x20 0x9 }
      - { series: 'baton_master{job="baton", instance="b"}', values: 0x20 1x9 }
      - { series: 'baton_ready_slaves{job="baton", instance="b"}', values: 1x30 }
      - { series: 'baton_usage_bytes{job="baton", resource="store"}', values: 5x30 }
      - { series: 'baton_limit_bytes{job="baton", resource="store"}', values: 0x30 }
      - { series: 'activemq_queue_queue_size{job="baton", destination="q"}', values: 7x30 }
      - { series: 'activemq_queue_dequeue_count{job="baton", destination="q"}', values: 0+5x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }
  - name: every kind of trouble
    interval: 1m
    input_series:
      - { series: 'up{job="baton-dead", instance="a"}', values: 0x30 }
      - { series: 'up{job="baton-slaves", instance="a"}', values: 1x30 }
      - { series: 'baton_master{job="baton-slaves", instance="a"}', values: 0x30 }
      - { series: 'baton_master{job="baton-flapping", instance="a"}', values: 0x25 1 0 1 0 1 }
      - { series: 'baton_master{job="baton", instance="a"}', values: 1x30 }
      - { series: 'baton_master{job="baton", instance="b"}', values: 1x30 }
      - { series: 'baton_ready_slaves{job="baton", instance="a"}', values: 0x30 }
      - { series: 'baton_replica_in_sync{job="baton", replica="b"}', values: 0x30 }
      - { series: 'baton_replica_lag_seconds{job="baton", replica="b"}', values: 9x30 }
      - { series: 'baton_usage_bytes{job="baton", resource="store"}', values: 95x30 }
      - { series: 'baton_limit_bytes{job="baton", resource="store"}', values: 100x30 }
      - { series: 'baton_blocked_connections{job="baton"}', values: 1x30 }
      - { series: 'baton_sync_duration_seconds_bucket{job="baton", le="0.5"}', values: 0x30 }
      - { series: 'baton_sync_duration_seconds_bucket{job="baton", le="+Inf"}', values: 0+9x30 }
      - { series: 'activemq_queue_queue_size{job="baton", destination="q"}', values: 7x30 }
      - { series: 'activemq_queue_dequeue_count{job="baton", destination="q"}', values: 3x30 }
      - { series: 'activemq_queue_queue_size{job="baton", destination="ActiveMQ.DLQ"}', values: 1x30 }
      - { series: 'activemq_queue_dequeue_count{job="baton", destination="ActiveMQ.DLQ"}', values: 0x30 }
      - { series: 'baton_bridge_connected{job="baton", bridge="hub"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="BatonNoMaster"}', value: 2 }
          - { labels: '{alertname="BatonSeveralMasters"}', value: 1 }
          - { labels: '{alertname="BatonNodeDown"}', value: 1 }
          - { labels: '{alertname="BatonNoReadySlave"}', value: 1 }
          - { labels: '{alertname="BatonFailingOverOften"}', value: 1 }
          - { labels: '{alertname="BatonReplicaBehind"}', value: 1 }
          - { labels: '{alertname="BatonNearLimit"}', value: 1 }
          - { labels: '{alertname="BatonProducersBlocked"}', value: 1 }
          - { labels: '{alertname="BatonSlowSync"}', value: 1 }
          - { labels: '{alertname="BatonQueueNotConsumed"}', value: 1 }
          - { labels: '{alertname="BatonDeadLetters"}', value: 1 }
          - { labels: '{alertname="BatonBridgeDown"}', value: 1 }
