"""The class-agnostic box head: each of DINO's patches predicts the box of the object that it lies on."""
