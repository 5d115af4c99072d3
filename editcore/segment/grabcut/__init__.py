"""Deep GrabCut (Xu et al., 2017) on frozen DINO features: from a box to the mask of the object in it."""
