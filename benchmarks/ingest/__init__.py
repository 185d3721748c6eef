"""Each way that ticks get in, on this checkout and on the first release, in turns."""
