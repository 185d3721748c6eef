"""Breaks a running Tocsin again and again, and counts what was lost and how long it was out."""
