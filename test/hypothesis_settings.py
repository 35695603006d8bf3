"""The Hypothesis settings that make a property-based test reproducible."""

from hypothesis import settings


def use_seeded_examples(count):
    """Return a decorator that runs the same `count` examples each time, with no deadline or database."""
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)
