"""Plumbing that knows nothing of photos' content: errors, commands, atomic files, caches and tables."""
