"""A configuration's file, its schema, and its experiments as grids of cells."""
