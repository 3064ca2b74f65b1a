"""Running a model over a scene, tile by tile."""
