"""Import a user's file while planning, and answer in plain data."""
