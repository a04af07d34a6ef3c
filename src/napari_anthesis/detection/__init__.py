"""Run a model over images of any size."""
