"""The SQL of price alerts. Each function runs in a transaction that its caller holds."""
