"""The SQL of job alerts."""
