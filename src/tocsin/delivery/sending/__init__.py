"""From a due delivery to the provider: dispatcher, RQ, sender. Only workers import this."""
