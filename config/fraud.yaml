# yaml-language-server: $schema=ontarget.schema.json
# Scores and reviews in PostgreSQL, with the live threshold read from the application's own settings.
sources:
  app: postgresql://reader:${APP_PASSWORD}@db/app
models:
  fraud:
    predictions:
      source: app
      table: scores
      id: payment_id
      time: scored_at
      score: p_fraud
      segments: [country]
      version: model_version
    labels: {source: app, table: reviews, id: payment_id, label: is_fraud, time: decided_at}
    threshold: {source: app, query: "SELECT cutoff FROM settings WHERE model = 'fraud'"}
    targets:
      - {metric: precision, min: 0.90, window: 24h}
      - {metric: recall, min: 0.75, window: 7d, by: country}
      - {metric: flagged_per_day, max: 5000, window: 24h, severity: warning}
receivers:
  oncall: {type: alertmanager, urls: ["http://alertmanager:9093"]}
