"""From a configuration to jobs, and from finished jobs to published results."""
