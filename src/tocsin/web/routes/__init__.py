"""One blueprint for each resource. A route checks its input, calls a service and replies."""
