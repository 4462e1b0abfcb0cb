# yaml-language-server: $schema=ontarget.schema.json
# The least that works: one export with the columns time, score and label.
models:
  spam:
    predictions: {path: exports/scores-*.csv}
    threshold: 0.5
    targets:
      - {metric: precision, min: 0.95, window: 7d}
