"""Benchmarks. Each starts its own servers: `python -m benchmarks NAME`."""
