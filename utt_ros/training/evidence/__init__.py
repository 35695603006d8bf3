"""Fitting of the evidence weights on restaged video."""
