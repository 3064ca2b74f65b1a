"""Values and protocols that touch no file: grids, cubes, labels, messages, and what a classifier must offer."""
