# The demo with everything around it: docker compose -f deploy/compose.yaml up --build
# It has no passwords, so every port is published on loopback alone.
name: ontarget
services:
  ontarget:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
      - demo
      - --listen=0.0.0.0:19720
      - --alertmanager=http://alertmanager:9093
      - --state=postgresql://ontarget@postgres/ontarget
    hostname: localhost  # for the links in pages, which are opened on the host
    ports: ["127.0.0.1:19720:19720"]
    depends_on:
      postgres: {condition: service_healthy}
      alertmanager: {condition: service_started}

  postgres:
    image: postgres:15
    environment: {POSTGRES_USER: ontarget, POSTGRES_HOST_AUTH_METHOD: trust}
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=ontarget], interval: 2s, retries: 30}

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.27.0
    volumes: ["./alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
