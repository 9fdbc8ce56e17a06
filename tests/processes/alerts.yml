# For `promtool test rules`. All is well for the first 10 minutes of each series.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="weightd",instance="a"}', values: 1x10 0x100 }
      - { series: 'up{job="weightd",instance="b"}', values: 1x20 0x90 }
      - { series: 'weightd_database_up{instance="a"}', values: 1x10 0x100 }
      - { series: 'weightd_trainers{instance="a"}', values: 2x10 0x100 }
      - { series: 'weightd_queue_age_seconds{instance="a"}', values: 0x10 0+60x100 }
      - { series: 'weightd_requests_total{status="200"}', values: 0+100x110 }
      - { series: 'weightd_requests_total{status="503"}', values: 0+1x10 10+20x100 }
      - { series: 'weightd_predictions_total{model="busy"}', values: 0+100x110 }
      - { series: 'weightd_novel_rows_total{model="busy"}', values: 0+1x10 10+90x100 }
      - { series: 'weightd_predictions_total{model="idle"}', values: 0+1x110 }
      - { series: 'weightd_novel_rows_total{model="idle"}', values: 0+1x110 }
      - { series: 'weightd_traffic_drift{model="busy"}', values: 0x10 0.2x100 }
      - { series: 'weightd_traffic_drift{model="idle"}', values: 0x10 0.2x5 0x95 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }
    alert_rule_test:
      - { alertname: WeightdDown, eval_time: 20m, exp_alerts: [] }
      - alertname: WeightdDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No replica can be scraped. }
      - alertname: WeightdDatabaseDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: a cannot reach the database. }
      - alertname: WeightdErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: Over 5% of requests fail. }
      - alertname: WeightdNoTrainers
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "No trainer is alive, so runs wait." }
      - { alertname: WeightdQueueSlow, eval_time: 35m, exp_alerts: [] }
      - alertname: WeightdQueueSlow
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: A run has been queued for over 30 minutes. }
      - alertname: WeightdNovelInputs
        eval_time: 100m
        exp_alerts:
          - exp_labels: { severity: warning, model: busy }
            exp_annotations: { summary: Over 25% of the rows that busy gets are novel. }
      - alertname: WeightdDrift
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, model: busy }
            exp_annotations: { summary: The rows that busy gets have drifted. }
