"""The crossing index in Redis: one typed wrapper for each script of `lua/`."""
