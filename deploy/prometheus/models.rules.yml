# For teams that want every alert to come from Prometheus. Give ontarget no receiver when using these.
# `max by` makes one alert of every replica's series, and keep_firing_for (Prometheus 2.42) bridges a restart.
# Each rule's last line holds its alerts while no replica can be scraped, or an outage would look like a recovery.
groups:
  - name: ontarget-models
    rules:
      # ontarget_alert_firing holds the page while the status is unknown or evaluations fail.
      # Leave out ontarget_target_status to honour each target's own `for`.
      - alert: ModelTargetBreached
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_target_status{status="breached"} or ontarget_alert_firing{alert="ModelTargetBreached"}
            or (ALERTS{alertname="ModelTargetBreached", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} is breached"
          description: ontarget's status page says by how much, on how many rows and at which threshold.

      - alert: ModelTargetDegrading
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelTargetDegrading"}
            or (ALERTS{alertname="ModelTargetDegrading", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} is past its limit in the latest rows"
          description: ontarget's status page says when the window would break at that rate.

      - alert: ModelTargetAtRisk
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelTargetAtRisk"}
            or (ALERTS{alertname="ModelTargetAtRisk", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} stays past its limit"
          description: ontarget's status page says why.

      - alert: ModelTargetEstimatedAtRisk
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelTargetEstimatedAtRisk"}
            or (ALERTS{alertname="ModelTargetEstimatedAtRisk", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} is estimated to be past its limit"
          description: ontarget's status page says why.

      - alert: ModelTargetUnknown
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelTargetUnknown"}
            or (ALERTS{alertname="ModelTargetUnknown", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} cannot be judged"
          description: ontarget's status page says why.

      - alert: ModelTargetCannotPage
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelTargetCannotPage"}
            or (ALERTS{alertname="ModelTargetCannotPage", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.target }} cannot page"
          description: ontarget's status page says why.

      - alert: ModelDataMissing
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelDataMissing"}
            or (ALERTS{alertname="ModelDataMissing", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: predictions stopped"
          description: ontarget's status page says why.

      - alert: ModelLabelsStalled
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelLabelsStalled"}
            or (ALERTS{alertname="ModelLabelsStalled", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: labels stalled"
          description: ontarget's status page says why.

      - alert: ModelEvaluationFailing
        expr: |
          max by (model, target, severity, segment, segment_value) (
            ontarget_alert_firing{alert="ModelEvaluationFailing"}
            or (ALERTS{alertname="ModelEvaluationFailing", alertstate="firing"} unless on () ontarget_evaluations_total)
          )
        keep_firing_for: 5m
        annotations:
          summary: "{{ $labels.model }}: cannot be evaluated"
          description: ontarget's status page says why.
