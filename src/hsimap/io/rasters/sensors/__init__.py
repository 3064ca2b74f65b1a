"""One small reader for each provider's product. ``docs/sensors.md`` states the choices made.

The module of a product in HDF5 or netCDF has two functions. ``find_cube(file)`` returns the array that is the cube, or
None if the file is no such product. ``open_product(path, cube)`` returns the `Raster`.
"""
