"""Object detection: the per-frame head and the keyframe detector."""
