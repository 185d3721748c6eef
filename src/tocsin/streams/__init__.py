"""Ticks and job events that come in as the records of a stream."""
