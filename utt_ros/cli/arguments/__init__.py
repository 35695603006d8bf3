"""Flags and value parsers that several subcommands share."""
