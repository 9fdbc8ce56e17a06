# For provisioning/dashboards/. Put weightd.json into the folder below.
apiVersion: 1
providers:
  - name: weightd
    type: file
    options:
      path: /var/lib/grafana/dashboards/weightd
