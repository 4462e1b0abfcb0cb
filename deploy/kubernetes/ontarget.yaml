# Two replicas with PostgreSQL state. First push the image, and create the secret:
#   kubectl create secret generic ontarget --from-literal=state-url=postgresql://... --from-literal=app-url=postgresql://...
apiVersion: v1
kind: ConfigMap
metadata: {name: ontarget}
data:
  ontarget.yaml: |
    listen: 0.0.0.0:19720
    external_url: http://ontarget:19720  # where a person's browser finds the status page
    data_dir: /var/lib/ontarget
    memory: 2GB
    state: ${file:secrets/state-url}
    sources:
      app: ${file:secrets/app-url}
    models:
      fraud:
        predictions: {source: app, table: scores, id: payment_id, time: scored_at, score: p_fraud}
        labels: {source: app, table: reviews, id: payment_id, label: is_fraud, time: decided_at}
        threshold: 0.7
        targets:
          - {metric: precision, min: 0.90, window: 24h}
    # In kube-prometheus a critical alert mutes every warning with the same alertname and namespace.
    # Were they in one namespace, one model's page would hide the warnings of all the others.
    receivers:
      oncall:
        type: alertmanager
        severities: critical
        labels: {namespace: ontarget}
        urls: &alertmanagers  # each pod, never a service in front of them
          - http://alertmanager-main-0.alertmanager-operated.monitoring:9093
          - http://alertmanager-main-1.alertmanager-operated.monitoring:9093
      warnings:
        type: alertmanager
        severities: warning
        labels: {namespace: ontarget-warnings}
        urls: *alertmanagers
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ontarget}
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: ontarget}
  template:
    metadata: {labels: *labels}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: ontarget
          image: ontarget:0.1.0
          args: [run, -c, /etc/ontarget/ontarget.yaml, --log-format, json]
          ports: [{name: http, containerPort: 19720}]
          startupProbe: {httpGet: {path: /-/healthy, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /-/healthy, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /-/ready, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2560Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ontarget, readOnly: true}
            - {name: ledger, mountPath: /var/lib/ontarget}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: ontarget}
              - secret:
                  name: ontarget
                  items: [{key: state-url, path: secrets/state-url}, {key: app-url, path: secrets/app-url}]
        - {name: ledger, emptyDir: {}}  # a cache
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ontarget
  labels: {app.kubernetes.io/name: ontarget}
spec:
  selector: {app.kubernetes.io/name: ontarget}
  ports: [{name: http, port: 19720, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ontarget}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ontarget}
