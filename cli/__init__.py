"""The `repro` command, a file per subcommand."""
