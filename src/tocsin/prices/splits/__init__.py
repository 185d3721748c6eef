"""Stock splits: a symbol's targets and price are divided between two of its ticks."""
