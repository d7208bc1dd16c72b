# For promtool. Series have one sample a minute.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: each failing webhook has an alert of its own
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed"}'
        values: 0+60x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="two", policy="closed"}'
        values: 0+60x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="three", policy="open"}'
        values: 0+60x40
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="BootwatchWebhookFailingClosed", severity="critical", report_namespace="f", report="a", webhook="one"}', value: 1}
          - {labels: '{alertname="BootwatchWebhookFailingClosed", severity="critical", report_namespace="f", report="a", webhook="two"}', value: 1}
          - {labels: '{alertname="BootwatchWebhookFailingOpen", severity="warning", report_namespace="f", report="a", webhook="three"}', value: 1}

  - name: neither a failover nor a changing cause restarts an alert
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed", pod="old"}'
        values: 0+60x11 stale
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed", pod="new"}'
        values: _x13 780+60x20
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="StorageDegraded", status="True", reason="NoLeader", pod="old"}'
        values: 1x11 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="StorageDegraded", status="True", reason="Timeout", pod="new"}'
        values: _x13 1x20
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="BootwatchWebhookFailingClosed", severity="critical", report_namespace="f", report="a", webhook="one"}', value: 1}
          - {labels: '{alertname="BootwatchStorageDegraded", severity="warning", report_namespace="f", report="a"}', value: 1}
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="BootwatchWebhookFailingClosed", severity="critical", report_namespace="f", report="a", webhook="one"}', value: 1}
          - {labels: '{alertname="BootwatchStorageDegraded", severity="warning", report_namespace="f", report="a"}', value: 1}

  - name: a missed deadline, a crash and an unavailable API
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Bootstrapped", status="False", reason="DeadlineExceeded"}'
        values: 1x40
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="APIServerCrashing", status="True", reason="Panic"}'
        values: 1x5 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="APIServiceUnavailable", status="True", reason="NoEndpoints"}'
        values: 1x40
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="BootwatchDeadlineExceeded", severity="warning", report_namespace="f", report="a"}', value: 1}
          - {labels: '{alertname="BootwatchAPIServerCrashing", severity="critical", report_namespace="f", report="a"}', value: 1}
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BootwatchDeadlineExceeded", severity="warning", report_namespace="f", report="a"}', value: 1}
          - {labels: '{alertname="BootwatchAPIServiceUnavailable", severity="warning", report_namespace="f", report="a"}', value: 1}

  - name: a cluster that cannot be seen
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Observed", status="False", reason="Unreachable"}'
        values: 1x40
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="BootwatchClusterUnobserved", severity="warning", report_namespace="f", report="a"}', value: 1}

  - name: a dead operator, or only a standby
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops", pod="old"}'
        values: 1x2 stale
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops", pod="standby"}'
        values: 0x40
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="BootwatchOperatorDown", severity="critical"}', value: 1}

  - name: an operator that cannot write
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_status_writes_total{job="bootwatch", namespace="ops", result="failed"}'
        values: 0+5x40
    promql_expr_test:
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: max without (alertstate, __name__) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BootwatchOperatorFailing", severity="warning"}', value: 1}

  - name: an ordinary bootstrap with an install race fires nothing
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Observed", status="False", reason="WaitingForControlPlane"}'
        values: 1x20 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Bootstrapped", status="False", reason="WaitingForNetwork"}'
        values: _x21 1x3 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="WebhookFailingClosed", status="False", reason="Installing"}'
        values: _x25 1x6 stale
      - series: 'bootwatch_webhook_failures_total{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed"}'
        values: _x25 3 9 20x12
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: a brief blip during an upgrade fires nothing
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed"}'
        values: _x5 0 45x5 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="WebhookFailingClosed", status="True", reason="NoEndpoints"}'
        values: _x5 1x6 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="StorageDegraded", status="True", reason="LeaderChanged"}'
        values: _x5 1x6 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="APIServiceUnavailable", status="True", reason="NoEndpoints"}'
        values: _x5 1x6 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Observed", status="False", reason="Unreachable"}'
        values: _x5 1x2 stale
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: a cluster that is being deleted fires nothing
    interval: 1m
    input_series:
      - series: 'bootwatch_leader{job="bootwatch", namespace="ops"}'
        values: 1x40
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed"}'
        values: _x4 30 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="APIServerCrashing", status="True", reason="EtcdUnavailable"}'
        values: _x3 1 1 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Observed", status="False", reason="Deleting"}'
        values: _x5 1x35
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: an alert does not come back when a deleted cluster's report goes
    interval: 1m
    input_series:
      - series: 'bootwatch_webhook_outage_seconds{job="bootwatch", namespace="ops", report_namespace="f", report="a", webhook="one", policy="closed"}'
        values: 120 180 stale
      - series: 'bootwatch_condition{job="bootwatch", namespace="ops", report_namespace="f", report="a", type="Observed", status="False", reason="Deleting"}'
        values: _ _ 1 stale
    promql_expr_test:
      - expr: max_over_time(ALERTS{report="a"}[150s])
        eval_time: 4m
        exp_samples: []
