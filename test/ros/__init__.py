"""A package, so that pytest stops the shared nodes when the last test in this directory ends."""
