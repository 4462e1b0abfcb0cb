apiVersion: 1
providers:
  - name: ontarget
    folder: ontarget
    type: file
    options:
      path: /var/lib/grafana/dashboards
