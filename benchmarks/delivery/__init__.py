"""From tick to webhook: the latency, and how fast a backlog drains."""
