"""KID of translations, IoU of masks, and the paper's tables."""
