"""What Prometheus and Grafana are told about a stack: rules, alerts and a dashboard."""
