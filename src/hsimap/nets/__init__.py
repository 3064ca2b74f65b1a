"""PyTorch modules and their one training loop. They need the extra ``nets``."""

import os
from importlib.util import find_spec

from hsimap.core.errors import MissingExtraError

if not (find_spec("torch") and find_spec("skimage")):
    raise MissingExtraError('The networks need PyTorch and scikit-image. Install them with: pip install "hsimap[nets]"')

# PyTorch's switch for huge pages. They make the fresh memory of each training step cheaper on Linux.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# OpenMP's threads spin for milliseconds while they wait for one that has lost its core to another program. Let them
# sleep sooner: the first setting is GNU's, and the second is Intel's and LLVM's. Each is read when PyTorch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")

from hsimap.nets.dbda import DBDA
from hsimap.nets.mdgcn import MDGCN
from hsimap.nets.presnet import PResNet
from hsimap.nets.sdln import SDLN
from hsimap.nets.ssrn import SSRN

__all__ = ["DBDA", "MDGCN", "SDLN", "SSRN", "PResNet"]
