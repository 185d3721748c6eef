"""The Lambda handlers. Each unpacks its event, calls the package, and shapes the reply."""
