"""Fixed, sparse and diagonal features, with the cosine basis and their flows."""
