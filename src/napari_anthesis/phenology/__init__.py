"""Flowering curves."""
