"""Measures of edited images: Inception features, distances between sets, and what a classifier sees."""
