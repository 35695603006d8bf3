"""Clients of a running node, and development tools."""
