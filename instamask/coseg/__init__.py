"""Cosegmentation: what a group of photos has in common, as a vector, and from that the mask of it in any photo."""
