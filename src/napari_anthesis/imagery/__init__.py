"""Lazy pixels and georeferencing."""
