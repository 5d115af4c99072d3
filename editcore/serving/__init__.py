"""An editor's ways out: batches of files, and SavedModels."""
