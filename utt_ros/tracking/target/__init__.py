"""Tracking of the selected target. It reads the multi-object tracker and never writes to it."""
