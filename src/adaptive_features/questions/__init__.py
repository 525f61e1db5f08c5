"""What a user can ask of runs in a notebook."""
