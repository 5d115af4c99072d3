"""Measurements of sceneedit. Each is called in a process of its own."""
