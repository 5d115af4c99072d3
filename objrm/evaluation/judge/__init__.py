"""The judge: a classifier trained apart from the remover, on another backbone, that says whether an object is gone."""
