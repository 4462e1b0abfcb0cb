# kube-prometheus admits only Prometheus to its Alertmanager. This admits ontarget too.
# Apply it only beside that policy: alone, it would shut Prometheus out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: alertmanager-main-from-ontarget, namespace: monitoring}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: alertmanager, app.kubernetes.io/instance: main}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: default}  # where ontarget runs
          podSelector:
            matchLabels: {app.kubernetes.io/name: ontarget}
      ports: [{port: 9093, protocol: TCP}]
