"""The area of each class in each zone, from the points of a sample that lie in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsimap.accuracy.intervals import Bounded
from hsimap.areas.estimators import LEAST_IN_ZONE, MOST_UNSAMPLED, estimate_in_zone, tally_pairs
from hsimap.areas.reference import Reference
from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array
from hsimap.core.messages import counted, listing
from hsimap.io.zone_files import Zoning
from hsimap.mapping.zonal_areas import Zone, ZoneWalk, mapped_zone


def assess_zones(
    zoning: Zoning, whole: Strata, labels: Reference, classes: Array, names: Sequence[str], shown: Array
) -> tuple[tuple[Zone, ...], list[str]]:
    """The zones of the ``whole`` map or area, of which a sample may cover only a part; and notes.

    ``classes`` has each label's index in ``names``, or −1 if it is not used. Those that are ``shown`` get figures.
    """
    design, used = labels.design, classes >= 0
    positions, strata, classes = labels.positions[used], labels.drawn_in[used], classes[used]
    shape = len(design.names) + 1, len(names)  # stratum 0 is the ground that was not sampled
    everywhere, values = tally_pairs(strata, classes, shape), {names[index]: index + 1 for index in shown.tolist()}
    walk, zones, causes = ZoneWalk(zoning, whole.image), [], {}
    for name, pixels in walk:
        held = pixels.holds(positions)
        zone = replace(mapped_zone(name, pixels, whole.image, values), answers=int(held.sum()))
        causes[name] = counted(int(held.sum()), "label")
        if labels.is_sample and design.image is not None and held.sum() >= LEAST_IN_ZONE:
            sizes, hectares = pixels.count(design.image, shape[0])
            sizes[0] = sum(zone.mapped_pixels.values()) - sizes[1:].sum()
            if hectares is not None and zone.mapped_ha is not None:
                hectares[0] = sum(zone.mapped_ha.values()) - hectares[1:].sum() if sizes[0] else 0
            areas = sizes if hectares is None else hectares
            shares = estimate_in_zone(
                tally_pairs(strata[held], classes[held], shape), everywhere, areas / areas.sum(), sizes
            )
            zone = _with_estimates(zone, shares, shown)
            largest = int(np.where(np.isin(np.arange(shape[0]), strata[held]), 0, areas).argmax())
            causes[name] = f"no label in mapped {design.names[largest - 1]}" if largest else "partly not sampled"
        zones.append(zone)
    return tuple(zones), [*_without_estimates(zones, causes, labels), *walk.notes]


def _with_estimates(zone: Zone, shares: Bounded, shown: Array) -> Zone:
    if np.isnan(shares.value).any():
        return zone

    def scaled(scale: float) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        figures = dict(zip(zone.mapped_pixels, shown, strict=True))
        value, low, high = (scale * part.round(14) for part in (shares.value, shares.low, shares.high))
        return (
            {name: float(value[index]) for name, index in figures.items()},
            {name: (float(low[index]), float(high[index])) for name, index in figures.items()},
        )

    share, share_interval = scaled(1)
    hectares, hectares_interval = (None, None) if zone.mapped_ha is None else scaled(sum(zone.mapped_ha.values()))
    return replace(
        zone, area_share=share, area_share_interval=share_interval, area_ha=hectares, area_ha_interval=hectares_interval
    )


def _without_estimates(zones: Sequence[Zone], causes: dict[str, str], labels: Reference) -> list[str]:
    missing = [
        f"{zone.name} ({causes[zone.name]})"
        for zone in zones
        if zone.area_share is None and any(zone.mapped_pixels.values())
    ]
    if not (missing and labels.is_sample):
        return []
    if labels.design.image is None:
        return [
            "No corrected areas by zone, since this sample stores no copy of the map that it was drawn on. Assess the "
            "map that it was drawn on, with any --area that it was drawn in."
        ]
    return [
        f"No corrected areas for these zones: {listing(missing, 10)}. A zone needs at least {LEAST_IN_ZONE} reference "
        f"labels, and the mapped classes that they fall in must make up {1 - MOST_UNSAMPLED:.0%} of it. Draw a larger "
        "sample, or use larger zones."
    ]
