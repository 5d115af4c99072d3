"""Cosegmentation: a prototype of what a group of photos has in common, and from that the mask of it in any photo."""

GROUP = 64
"""The photos that a class's prototype is computed from, by default."""
