"""Follow a user's training loop, and measure what it yields."""
