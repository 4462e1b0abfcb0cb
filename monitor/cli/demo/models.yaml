# Hours are played as seconds here. A real policy has windows such as 24h, and an interval of 1m.
interval: 2s
sources:
  app: sqlite:///traffic.db
models:
  fraud:
    predictions: {source: app, table: fraud_scores, segments: [country]}
    labels: {source: app, table: fraud_labels, time: time}
    threshold: 0.7
    windows: [20s, 2m]
    history: 4m
    reference: {precision: 0.97}
    targets:
      - {metric: precision, min: 0.90, window: 20s}
      - {metric: recall, min: 0.65, window: 20s, by: country}
      - {metric: accuracy, min: 0.75, window: 20s, name: accuracy_20s, severity: warning}
      - {metric: coverage, min: 0.97, window: 20s, name: coverage_20s, severity: warning}
      - {metric: flagged_per_day, max: 6000000, window: 20s, name: review_capacity, severity: warning}
  ticket-routing:
    task: multiclass
    predictions: {source: app, table: routing_scores, predicted: queue}
    labels: {source: app, table: routing_labels, time: time}
    threshold: 0.5
    interval: 10s
    windows: [2m]
    history: 4m
    targets:
      - {metric: accuracy, min: 0.80, window: 2m}
      - {metric: coverage, min: 0.85, window: 2m, name: coverage_2m, severity: warning}
