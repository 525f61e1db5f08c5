"""Tables to pictures. Nothing here computes a number."""
