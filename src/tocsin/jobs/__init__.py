"""Job alerts: saved searches, matched against each posting, and mailed as digests."""
