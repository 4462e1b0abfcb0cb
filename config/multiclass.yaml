# yaml-language-server: $schema=ontarget.schema.json
# A router that logs JSON Lines and abstains when unsure. Agents record only the routes that they correct.
sources:
  helpdesk: sqlite:///helpdesk.db
models:
  router:
    task: multiclass
    predictions:
      path: logs/router.jsonl*
      id: ticket.id
      time: ts
      predicted: output.queue
      score: output.confidence
    labels:
      source: helpdesk
      query: SELECT ticket_id AS id, new_queue AS label, moved_at FROM moves
      time: moved_at
      default: predicted
      maturity: 2d
    threshold: 0.6
    targets:
      - {metric: accuracy, min: 0.92, window: 7d}
      - {metric: coverage, min: 0.8, window: 24h}
      - {metric: recall, class: security, min: 0.97, window: 7d}
