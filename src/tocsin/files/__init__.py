"""Reads files as people save them: their rows, numbers and dates."""
