apiVersion: apps/v1
kind: Deployment
metadata: { name: weightd-web }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: web }
  template:
    metadata:
      labels: { app.kubernetes.io/component: web }
    spec:
      containers:
        - name: weightd
          image: weightd
          args: [weightd, serve, --host, 0.0.0.0, --port, "8000"]
          env:
            - { name: WEIGHTD_TRAINERS, value: "0" }
            # Named here so that a secret without it stops the pod, which would else use SQLite.
            - name: WEIGHTD_DATABASE_URL
              valueFrom: { secretKeyRef: { name: weightd, key: WEIGHTD_DATABASE_URL } }
          ports: [{ name: http, containerPort: 8000 }]
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
          # A CPU of another family than the image's compiles the kernels first.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # Requests keep coming until every node has heard that the pod is ending.
          lifecycle:
            preStop: { exec: { command: [sleep, "5"] } }
---
apiVersion: v1
kind: Service
metadata: { name: weightd }
spec:
  selector: { app.kubernetes.io/component: web }
  ports: [{ name: http, port: 8000, targetPort: http }]
---
# For Prometheus: this name lists every replica, also one that has lost its database.
apiVersion: v1
kind: Service
metadata: { name: weightd-replicas }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/component: web }
  ports: [{ name: http, port: 8000, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: weightd-web }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: web }
