"""From a configuration to the files that it needs, and the jobs that make them."""
