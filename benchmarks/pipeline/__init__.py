"""The whole path at full rate: frames, the Lambda handler, Redis, PostgreSQL and webhooks."""
