groups:
  - name: apogee
    rules:
      - alert: ApogeeDown
        expr: up{job="apogee"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          cure: Read its log. If it runs, check the monitoring account's key.
      - alert: ApogeeNoLeader
        expr: apogee_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows no leader, so sends through it fail."
          cure: Run apogee cluster status, and start the members that are down.
      - alert: ApogeeFrequentElections
        expr: delta(apogee_term[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The group of {{ $labels.instance }} keeps changing its leader."
          cure: Look for a slow disk, or loss on the network between the members.
      - alert: ApogeeReplicaDown
        expr: apogee_replica_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is not being replicated to."
          cure: Start it, or replace it with apogee cluster add and remove.
      - alert: ApogeeDiskFull
        expr: apogee_disk_room_bytes == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses sends, since its disk is full."
          cure: Add room, or free some in the console.
      - alert: ApogeeDiskFilling
        expr: apogee_disk_until_full_seconds < 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full in {{ $value | humanizeDuration }}."
          cure: Add room, or lower --retention or --max-size.
      - alert: ApogeeSlowSyncs
        expr: histogram_quantile(0.99, rate(apogee_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs take {{ $value | humanizeDuration }} on {{ $labels.instance }}, and every send waits for one."
          cure: Give the data directory a disk of its own, or a faster one.
      - alert: ApogeeGroupBehind
        expr: max by (group, topic) (apogee_lag_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}."
          cure: Run apogee doctor.
      - alert: ApogeeDeadLetters
        expr: sum by (group) (apogee_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has {{ $value }} dead letters."
          cure: Read them with apogee dlq list, mend the consumer, and replay them.
      - alert: ApogeeUnresolvedTransactions
        expr: apogee_held_messages{reason="unresolved"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} transactions have no outcome, and their producers are not asked again."
          cure: Settle them with apogee transaction.
      - alert: ApogeeHeldQuotaNear
        expr: apogee_held_bytes / (apogee_held_quota_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Held messages take {{ $value | humanizePercentage }} of their quota."
          cure: Replay dead letters, or raise --max-held.
      - alert: ApogeeRefusing
        expr: rate(apogee_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing clients at its limit on {{ $labels.limit }}."
          cure: Find the client in apogee audit or the log, or raise the limit.
