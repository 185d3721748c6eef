"""The `tocsin` command: one module for each subcommand."""
