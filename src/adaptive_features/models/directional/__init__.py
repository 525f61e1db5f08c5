"""Single and multiple indices, with Hermite polynomials and the noise field."""
