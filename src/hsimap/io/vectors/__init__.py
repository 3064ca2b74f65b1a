"""Points, lines and polygons: a reader for each kind of file, and how their shapes become pixels."""
