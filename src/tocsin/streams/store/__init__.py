"""What SQL keeps about streams."""
