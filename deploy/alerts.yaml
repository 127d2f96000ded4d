# Prometheus's alert rules. Give each cluster a job of its own, with "tenure" in its name.
# Each runbook_url is a section of the manual: put the address of your copy before it.
groups:
  - name: tenure
    rules:
      - alert: TenureMemberDown
        expr: up{job=~".*tenure.*"} == 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook_url: docs/operations.md#tenurememberdown

      - alert: TenureNoLeader
        expr: tenure_has_leader == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} knows no leader, and serves no writes."
          runbook_url: docs/operations.md#tenurenoleader

      - alert: TenureNoSpareVoter
        expr: count by (job) (tenure_has_leader == 1) <= floor(max by (job) (tenure_voters > 2) / 2) + 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} cannot lose another member."
          runbook_url: docs/operations.md#tenurenosparevoter

      - alert: TenureLeaderChanges
        expr: increase(tenure_leader_changes_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sees the leader change again and again."
          runbook_url: docs/operations.md#tenureleaderchanges

      - alert: TenureFollowerBehind
        expr: tenure_follower_lag_entries > 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.member }} stays far behind its leader."
          runbook_url: docs/operations.md#tenurefollowerbehind

      - alert: TenureDiskSlow
        expr: histogram_quantile(0.99, rate(tenure_log_write_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} waits long for its disk."
          runbook_url: docs/operations.md#tenurediskslow

      - alert: TenureDiskStalled
        expr: tenure_disk_stalled == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "A write to the disk of {{ $labels.instance }} hangs."
          runbook_url: docs/operations.md#tenurediskstalled

      - alert: TenureRenewalsSlow
        expr: histogram_quantile(0.99, rate(tenure_request_seconds_bucket{kind="renew"}[5m])) > 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Renewals at {{ $labels.instance }} are so slow that holders may lose their tenures."
          runbook_url: docs/operations.md#tenurerenewalsslow

      - alert: TenureRefusals
        expr: rate(tenure_refusals_total[2m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps turning clients away at the limit {{ $labels.limit }}."
          runbook_url: docs/operations.md#tenurerefusals

      # By share of its life, so that it suits a certificate of a day as well as one of a year.
      - alert: TenureCertificateExpiring
        expr: tenure_certificate_expiry_time_seconds - time() < (tenure_certificate_expiry_time_seconds - tenure_certificate_start_time_seconds) / 10
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.use }} certificate of {{ $labels.instance }} has expired, or soon will."
          runbook_url: docs/operations.md#tenurecertificateexpiring

      - alert: TenureQuotaNear
        expr: tenure_data_bytes / tenure_quota_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has used over 80% of its quota."
          runbook_url: docs/operations.md#tenurequotanear

      - alert: TenureNoSpace
        expr: tenure_alarm{kind="no-space"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses writes, as its quota is full."
          runbook_url: docs/operations.md#tenurenospace

      - alert: TenureQuarantined
        expr: tenure_alarm{kind="quarantined"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} differs from the majority, and is not repaired yet."
          runbook_url: docs/operations.md#tenurequarantined

      - alert: TenureNoMajority
        expr: tenure_alarm{kind="no-majority"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The state of {{ $labels.instance }} is in dispute, so it serves no client."
          runbook_url: docs/operations.md#tenurenomajority

      - alert: TenureRepeatedRepair
        expr: tenure_alarm{kind="repeated-repair"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps needing repair."
          runbook_url: docs/operations.md#tenurerepeatedrepair

      - alert: TenureDamagedFiles
        expr: tenure_alarm{kind="damaged-files"} == 1
        labels: { severity: critical }
        annotations:
          summary: "The files of {{ $labels.instance }} cannot be repaired, or do not stay sound."
          runbook_url: docs/operations.md#tenuredamagedfiles

      - alert: TenureRepaired
        expr: increase(tenure_repairs_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} was repaired in the last hour."
          runbook_url: docs/operations.md#tenurerepaired
