"""What both editors share: configs, the training loop, run folders, backbones, metrics and export."""
