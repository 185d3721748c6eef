"""Matching postings, recording an import, and building digests."""
