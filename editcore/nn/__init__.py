"""Layers, pretrained backbones and shared losses."""
