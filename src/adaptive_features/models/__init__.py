"""One file for each built-in model. A configuration names a model by its file."""
