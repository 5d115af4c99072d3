"""The in-painter, which fills the hole that an object leaves: its network, its training and its use at full size."""
