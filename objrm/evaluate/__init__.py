"""`eval_tf.py --removal`: which trials there are, what happens in each, and their summary."""
