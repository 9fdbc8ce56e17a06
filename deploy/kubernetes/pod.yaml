# What the pods of both deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # The service's name would add variables such as WEIGHTD_PORT, which look like settings.
      enableServiceLinks: false
      # Longer than weightd gives its requests to finish.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: weightd
          envFrom: [{ secretRef: { name: weightd } }]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: encoders, mountPath: /data }
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: encoders, emptyDir: {} }
