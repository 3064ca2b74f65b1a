"""The methods that train a neural network. The PyTorch modules themselves are in `hsimap.nets`.

PyTorch is optional and slow to load. So `presets` and `mdgcn`, which define the methods and their settings, import the
other modules here only when a network is trained or loaded.
"""

from importlib import import_module

#: A network's inputs are clipped at so many standard deviations, since a wild value would ruin batch normalisation.
MAX_DEVIATIONS = 15


def require_nets() -> None:
    """If PyTorch is missing, raise the error that says how to install it. Call this before ``import torch``."""
    import_module("hsimap.nets")
