# For provisioning/datasources/. Grafana takes the variables from its environment.
apiVersion: 1
datasources:
  - name: weightd
    uid: weightd
    type: yesoreyeram-infinity-datasource
    url: $WEIGHTD_URL
    jsonData:
      auth_method: bearerToken
      allowedHosts: [$WEIGHTD_URL]
    secureJsonData:
      bearerToken: $WEIGHTD_READ_KEY
  - name: weightd metrics
    uid: weightd-metrics
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
