"""The baselines, in PyTorch. Each is called in a process of its own."""
