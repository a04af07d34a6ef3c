"""Drawn scenes, for the starter model, the demo and the tests."""
