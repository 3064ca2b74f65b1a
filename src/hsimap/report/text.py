"""A result in plain sentences, for the top of the page and for the terminal."""

from hsimap.core.results import MappedScene


def headline(scene: MappedScene) -> list[str]:
    """How good the map is, and how that is known."""
    accuracy = scene.accuracy
    if accuracy.overall is None or accuracy.overall_interval is None:
        reason = "it was made with a saved model" if "model" in scene.inputs else "no labels could be held out"
        return [f"The accuracy of this map is not known: {reason}."]
    low, high = accuracy.overall_interval
    kappa = "undefined" if accuracy.kappa is None else f"{accuracy.kappa:.3f}"
    how = "of the test labels" if accuracy.basis == "test labels" else "that were held out whole"
    untested = sum(entry.recall is None for entry in scene.classes)
    gaps = [f"{untested} of the {len(scene.classes)} classes could not be tested."] if untested else []
    return [
        f"Overall accuracy {accuracy.overall:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"on {accuracy.tested_pixels:,} pixels in {accuracy.tested_groups:,} groups {how}.",
        f"Average accuracy {accuracy.average:.1%}, kappa {kappa}. Position alone scores {accuracy.position_only:.1%}.",
        *gaps,
    ]
