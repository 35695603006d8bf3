"""The `utt` command: one module per subcommand, with `add_arguments` and `run_command`."""
