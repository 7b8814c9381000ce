# A Prometheus config for one pair. The rules and the dashboard take each job whose name starts with
# "baton" for one group, so give every group a job of its own.
global:
  scrape_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: baton
    # basic_auth: { username: monitor, password_file: /etc/prometheus/baton-password }
    static_configs:
      - targets: ["127.0.0.1:8161", "127.0.0.1:8162"]
