"""Gets events to their owners: channels, consent, wording and sending."""
