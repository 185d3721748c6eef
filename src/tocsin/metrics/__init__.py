"""What an operator watches, for Prometheus and for CloudWatch."""
