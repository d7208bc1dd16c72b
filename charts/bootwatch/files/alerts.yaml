# The chart fills in the words in capitals. Each rule looks back two minutes and drops the pod's labels and the cause, so
# that neither a failover nor a changing cause restarts an alert.
- alert: BootwatchWebhookFailingClosed
  expr: >-
    max by (report_namespace, report, webhook)
    (max_over_time(bootwatch_webhook_outage_seconds{MATCHERS, policy="closed"}[2m])) >= OUTAGE_SECONDS
    unless on (report_namespace, report) DELIBERATE
  labels: {severity: critical}
  annotations:
    summary: Webhook {{ $labels.webhook }} is failing and rejects requests in {{ $labels.report_namespace }}/{{ $labels.report }}.
- alert: BootwatchWebhookFailingOpen
  expr: >-
    max by (report_namespace, report, webhook)
    (max_over_time(bootwatch_webhook_outage_seconds{MATCHERS, policy="open"}[2m])) >= OUTAGE_SECONDS
    unless on (report_namespace, report) DELIBERATE
  labels: {severity: warning}
  annotations:
    summary: Webhook {{ $labels.webhook }} is failing and gets skipped in {{ $labels.report_namespace }}/{{ $labels.report }}.
- alert: BootwatchDeadlineExceeded
  expr: >-
    max by (report_namespace, report) (max_over_time(bootwatch_condition{MATCHERS, type="Bootstrapped", reason="DeadlineExceeded"}[2m]))
    unless on (report_namespace, report) DELIBERATE
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: Cluster {{ $labels.report_namespace }}/{{ $labels.report }} was not bootstrapped by its deadline.
- alert: BootwatchAPIServerCrashing
  expr: >-
    max by (report_namespace, report) (max_over_time(bootwatch_condition{MATCHERS, type="APIServerCrashing", status="True"}[2m]))
    unless on (report_namespace, report) DELIBERATE
  for: 3m
  labels: {severity: critical}
  annotations:
    summary: kube-apiserver has crashed or keeps restarting in {{ $labels.report_namespace }}/{{ $labels.report }}.
- alert: BootwatchStorageDegraded
  expr: >-
    max by (report_namespace, report) (max_over_time(bootwatch_condition{MATCHERS, type="StorageDegraded", status="True"}[2m]))
    unless on (report_namespace, report) DELIBERATE
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: etcd keeps failing or stalling in {{ $labels.report_namespace }}/{{ $labels.report }}.
- alert: BootwatchAPIServiceUnavailable
  expr: >-
    max by (report_namespace, report) (max_over_time(bootwatch_condition{MATCHERS, type="APIServiceUnavailable", status="True"}[2m]))
    unless on (report_namespace, report) DELIBERATE
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: An aggregated API is unavailable in {{ $labels.report_namespace }}/{{ $labels.report }}.
- alert: BootwatchClusterUnobserved
  expr: >-
    max by (report_namespace, report) (max_over_time(bootwatch_condition{MATCHERS, type="Observed", status!="True", reason!="WaitingForControlPlane"}[2m]))
    unless on (report_namespace, report) DELIBERATE
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Cluster {{ $labels.report_namespace }}/{{ $labels.report }} cannot be observed, so its faults would go unseen.
- alert: BootwatchOperatorDown
  expr: absent(bootwatch_leader{MATCHERS} == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No bootwatch pod is keeping the reports, so none of its other alerts can fire.
- alert: BootwatchOperatorFailing
  expr: >-
    sum(increase(bootwatch_status_writes_total{MATCHERS, result="failed"}[5m])) > 0
    or sum(increase(bootwatch_watch_errors_total{MATCHERS}[5m])) > 0
    or sum(increase(bootwatch_discovery_errors_total{MATCHERS}[5m])) > 0
    or max(bootwatch_reports_unreadable{MATCHERS}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: bootwatch cannot create, read or write some reports, so they are missing or out of date.
