"""One target for several cameras."""
