# Alerts about ontarget itself. docs/runbook.md has an entry for each.
groups:
  - name: ontarget-daemon
    rules:
      - alert: OntargetDown
        expr: absent(up{job="ontarget"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No ontarget replica answers
          description: No model is being watched, and resolves from Alertmanager are not to be trusted.

      - alert: OntargetStale
        expr: |
          time() - max by (model) (ontarget_last_success_timestamp_seconds)
            > 3 * max by (model) (ontarget_evaluation_interval_seconds)
          or max by (model) (ontarget_evaluation_interval_seconds)
            unless on (model) ontarget_last_success_timestamp_seconds
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has no fresh figures"
          description: No replica has evaluated it successfully for three intervals and 15 minutes.

      - alert: OntargetCyclesMissed
        expr: max by (model) (increase(ontarget_evaluations_missed_total[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} misses cycles"
          description: Its evaluations take, or wait, longer than its interval.

      - alert: OntargetNotSending
        expr: |
          sum by (receiver) (increase(ontarget_receiver_failures_total[5m]) + ontarget_receiver_queued_messages) > 0
          unless sum by (receiver) (increase(ontarget_receiver_deliveries_total[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ontarget cannot reach the receiver {{ $labels.receiver }}"
          description: Its pages are queued, and are tried until they arrive.

      - alert: OntargetPageRefused
        expr: max by (receiver) (ontarget_receiver_refusing + increase(ontarget_receiver_refusals_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.receiver }} refused a message from ontarget"
          description: It is tried again every minute. The status page and the log have the receiver's answer.

      - alert: OntargetNoLeader
        expr: max(ontarget_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No ontarget replica that Prometheus can see is sending alerts
          description: Another process holds the lease in the state database.

      - alert: OntargetStateDown
        expr: ontarget_state_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its state database"
          description: Pages go out from memory, and may be repeated.

      - alert: OntargetReloadFailed
        expr: ontarget_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected its new configuration"
          description: It runs on the previous one, and may not start again until the file is mended.
