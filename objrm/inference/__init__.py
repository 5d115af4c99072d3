"""Removing objects from a photo: the search, the graph, its Python interface and its SavedModel."""
