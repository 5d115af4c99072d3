"""Translating a photo: the graph, its Python interface and its SavedModel."""
