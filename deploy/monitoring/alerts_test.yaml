rule_files: [alerts.yaml]
tests:
  - name: a healthy broker raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="apogee"}', values: 1x30}
      - {series: apogee_has_leader, values: 1x30}
      - {series: apogee_disk_room_bytes, values: 1000000000x30}
      - {series: apogee_held_bytes, values: 100x30}
      - {series: apogee_held_quota_bytes, values: 0x30}
      - {series: 'apogee_lag_seconds{group="billing", topic="orders"}', values: 2x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: a group that has stopped is reported once
    interval: 1m
    input_series:
      - {series: 'apogee_lag_seconds{group="billing", topic="orders", instance="a"}', values: 0+60x30}
      - {series: 'apogee_lag_seconds{group="billing", topic="orders", instance="b"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: ApogeeGroupBehind, eval_time: 12m, exp_alerts: []}
      - alertname: ApogeeGroupBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: billing, topic: orders}
            exp_annotations: {summary: Group billing is 20m 0s behind on orders., cure: Run apogee doctor.}
