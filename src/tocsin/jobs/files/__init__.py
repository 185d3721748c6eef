"""Files of saved searches and of postings, as people save them."""

from tocsin.jobs.files.searches import PARTS, as_for_the_api, read_searches

__all__ = ["PARTS", "as_for_the_api", "read_searches"]
