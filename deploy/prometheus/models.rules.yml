# For teams that want every alert to come from Prometheus. Give ontarget no receiver when using these.
# `max by` makes one alert of every replica's series, and keep_firing_for (Prometheus 2.42) bridges a restart.
groups:
  - name: ontarget-models
    rules:
      # The second half holds the page while the status is unknown or evaluations fail.
      # Keep only that half to honour each target's own `for`.
      - alert: ModelTargetBreached
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_target_status{status="breached"} or ontarget_alert_firing{alert="ModelTargetBreached"}
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} is breached"
          description: ontarget's status page says by how much, on how many rows and at which threshold.

      - alert: ModelTargetAtRisk
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelTargetAtRisk"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} stays past its limit"
          description: ontarget's status page says why.

      - alert: ModelTargetEstimatedAtRisk
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelTargetEstimatedAtRisk"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} is estimated to be past its limit"
          description: ontarget's status page says why.

      - alert: ModelTargetUnknown
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelTargetUnknown"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} cannot be judged"
          description: ontarget's status page says why.

      - alert: ModelDataMissing
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelDataMissing"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: predictions stopped"
          description: ontarget's status page says why.

      - alert: ModelLabelsStalled
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelLabelsStalled"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: labels stalled"
          description: ontarget's status page says why.

      - alert: ModelEvaluationFailing
        expr: |
          max by (model, target, severity, segment, segment_value) (ontarget_alert_firing{alert="ModelEvaluationFailing"})
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: cannot be evaluated"
          description: ontarget's status page says why.
