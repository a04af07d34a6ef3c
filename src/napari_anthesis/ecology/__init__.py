"""From boxes to the numbers that are published."""
