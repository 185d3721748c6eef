"""What every feature stands on: SQL, Redis, the Lua loader and the outbox."""
