# yaml-language-server: $schema=ontarget.schema.json
# Scores in a lake, and a MySQL table that lists only the payments that turned out to be fraud.
sources:
  billing: mysql://reader:${BILLING_PASSWORD}@billing/payments
models:
  fraud:
    predictions: {path: /data/lake/scores, id: payment_id, time: scored_at, score: p_fraud}
    labels:
      source: billing
      table: chargebacks
      id: payment_id
      time: reported_at
      timezone: America/New_York
      constant: positive
      default: negative
      maturity: 60d
    threshold: {column: served_threshold}
    windows: [7d, 30d]
    targets:
      - {metric: recall, min: 0.6, window: 30d}
      - {metric: flag_rate, max: 0.03, window: 24h}
receivers:
  team: {type: slack, url: "${SLACK_WEBHOOK_URL}"}
