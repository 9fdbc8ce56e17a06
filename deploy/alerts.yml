groups:
  - name: weightd
    rules:
      - alert: WeightdDown
        expr: absent(up{job="weightd"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: No replica can be scraped. }
      - alert: WeightdDatabaseDown
        expr: weightd_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach the database." }
      - alert: WeightdErrors
        expr: >
          sum(rate(weightd_requests_total{status=~"5.."}[5m]))
          / sum(rate(weightd_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Over 5% of requests fail. }
      - alert: WeightdNoTrainers
        expr: max(weightd_trainers) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "No trainer is alive, so runs wait." }
      - alert: WeightdQueueSlow
        expr: max(weightd_queue_age_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations: { summary: A run has been queued for over 30 minutes. }
      - alert: WeightdNovelInputs
        expr: >
          sum by (model) (increase(weightd_novel_rows_total[1h]))
          / (sum by (model) (increase(weightd_predictions_total[1h])) > 100) > 0.25
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Over 25% of the rows that {{ $labels.model }} gets are novel." }
      - alert: WeightdDrift
        expr: max by (model) (weightd_traffic_drift) > 0.05
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The rows that {{ $labels.model }} gets have drifted." }
