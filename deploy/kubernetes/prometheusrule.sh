#!/bin/sh
# The Prometheus Operator loads rules only from a PrometheusRule. This wraps a file of rules in one:
#   sh deploy/kubernetes/prometheusrule.sh deploy/prometheus/daemon.rules.yml | kubectl apply -f -
# Set RELEASE to the name of your kube-prometheus-stack release, which selects rules by that label.
set -eu
rules=$(sed 's/^/  /' "$1")
cat <<END
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ontarget-$(basename "$1" .rules.yml)
  labels: {release: "${RELEASE:-kube-prometheus-stack}"}
spec:
$rules
END
