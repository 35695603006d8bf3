# An axis-aligned box in the source image's pixels, counted from 0.

float32 x  # left edge
float32 y  # top edge
float32 width
float32 height
