"""`--task remove`: the samples, the step and its losses."""
