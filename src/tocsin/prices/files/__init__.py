"""Price files and alert files, as people save them."""
