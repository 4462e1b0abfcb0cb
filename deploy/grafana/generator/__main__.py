from deploy.grafana.generator import dashboards

for path, text in dashboards().items():
    path.write_text(text, encoding="utf-8")
