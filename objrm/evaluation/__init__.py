"""Removal success under a judge, the paper's tables, and the human study."""
