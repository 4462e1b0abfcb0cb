global:
  scrape_interval: 5s  # for the demo, whose incident lasts seconds; 1m suits real models
  evaluation_interval: 15s

rule_files:
  - daemon.rules.yml
  # Only if ontarget has no receiver, or every alert comes twice:
  # - models.rules.yml

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: ontarget  # the rules expect this name
    static_configs: [{targets: ["ontarget:19720"]}]
