"""What a result depends on: the code behind it, and what a user's code uses as it runs."""
