"""Speed and scale, each figure beside its baseline or its target."""
