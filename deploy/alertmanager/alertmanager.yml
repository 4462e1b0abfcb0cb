route:
  receiver: tickets
  # One page for a model and its segments. `incident` gives a later, separate breach a page of its own
  # while the first is still open.
  group_by: [alertname, model, severity, incident]
  group_wait: 10s
  group_interval: 1m
  routes:
    - matchers: [severity = critical]
      receiver: oncall

inhibit_rules:
  - source_matchers: [alertname = ModelEvaluationFailing, severity = critical]
    target_matchers: [alertname = OntargetStale]
    equal: [model]

# Add your own pagerduty_configs, slack_configs and so on. As they stand, alerts show only in Alertmanager's pages.
receivers:
  - name: oncall
  - name: tickets
