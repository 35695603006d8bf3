"""Runs the networks behind one interface, `Networks`, on the selected back end."""
