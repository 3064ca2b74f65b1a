"""Turning vector files, rasters and spectral libraries into `Labels`. Start reading at `opening`."""
