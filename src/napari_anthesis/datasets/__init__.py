"""Labelled sets of images."""
