"""Subscriptions to images, depth, calibration and TF, and their synchronization."""
