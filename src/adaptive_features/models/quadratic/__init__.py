"""The poster's network, its losses and its theory."""
