"""instamask."""
