"""Price alerts. docs/architecture.md follows a tick through these modules."""
