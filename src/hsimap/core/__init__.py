"""Values with no file access: grids, cubes, labels, results and the model protocol."""
