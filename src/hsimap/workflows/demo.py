"""Indian Pines, which comes with the installation, mapped from 5% of its labels."""

from hsimap.accuracy.splits import split_labels
from hsimap.core.parallel import Progress
from hsimap.io.cubes import open_cube
from hsimap.io.labels.opening import open_labels
from hsimap.results.result import Result
from hsimap.workflows.classify import classify


def demo(seed: int = 0, threads: int | None = None, progress: Progress | None = None) -> Result:
    """Classify Indian Pines with 5% of its labels, and test on the rest."""
    cube = open_cube("indian-pines")
    train, test = split_labels(open_labels("indian-pines", cube), "share:0.05", seed)
    return classify(cube, train, test=test, seed=seed, threads=threads, progress=progress)
