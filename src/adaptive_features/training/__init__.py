"""How parameters move, and when they stop."""
