"""Appearance models and similarity measures for re-identification."""
