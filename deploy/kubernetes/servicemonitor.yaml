# For the Prometheus Operator. The job takes the service's name, `ontarget`, which the rules expect.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ontarget
  labels: {release: kube-prometheus-stack}  # the Helm chart picks up only monitors with its own release's name here
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ontarget}
  endpoints: [{port: http, path: /metrics, interval: 1m}]
