"""All that executes a user's file. That happens only in child processes."""
