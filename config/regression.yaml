# yaml-language-server: $schema=ontarget.schema.json
# Delivery times, filled in on the prediction's own row when the order arrives.
sources:
  orders: duckdb:///orders.duckdb
models:
  eta:
    task: regression
    predictions: {source: orders, table: deliveries, time: quoted_at, predicted: eta_minutes, segments: [city]}
    labels: {label: actual_minutes, time: delivered_at}
    targets:
      - {metric: mae, max: 6, window: 24h}
