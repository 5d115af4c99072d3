"""Finding objects by their class: the head that says where to look, and the search of a photo with it."""
