# docs/deployment.md explains this base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web.yaml, trainers.yaml]
labels:
  - pairs: { app.kubernetes.io/name: weightd }
    includeSelectors: true
patches:
  - { path: pod.yaml, target: { kind: Deployment } }
