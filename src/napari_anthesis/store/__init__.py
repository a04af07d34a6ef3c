"""Runs, and the survey file that keeps them."""
