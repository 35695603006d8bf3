"""Training of the class head on a frozen model, for a recipe with `component: classes`."""
