# It has no probes: `weightd worker` restarts its own trainers, and takes no requests.
apiVersion: apps/v1
kind: Deployment
metadata: { name: weightd-trainers }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/component: trainers }
  template:
    metadata:
      labels: { app.kubernetes.io/component: trainers }
    spec:
      containers:
        - name: weightd
          image: weightd
          args: [weightd, worker]
          env:
            - name: WEIGHTD_DATABASE_URL
              valueFrom: { secretKeyRef: { name: weightd, key: WEIGHTD_DATABASE_URL } }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
