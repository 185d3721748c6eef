"""Ticks a second, from packed frames to fires in the stream, beside two baselines."""
