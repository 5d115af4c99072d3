"""The second stage, which gives a new object detail beyond the size that it was drawn at."""
