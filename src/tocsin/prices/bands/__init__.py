"""Hot symbols, whose alerts are spread over several partitions by target price."""
