"""The photo editor in the browser: a small HTTP API over both editors, and static files."""
