"""Solutions by classical methods, which share no code with `solve`."""
