"""Where a user's code runs: in a folder of its own, with only the inputs that its key holds."""
