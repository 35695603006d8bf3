"""Multi-object tracking. Nothing here depends on the selected target."""
