"""The sending end of a feed. It needs no database: only a stream, or a service's address."""
