"""`--task translate`: the training set, the step and its losses."""
