"""Train a model, and judge it."""
