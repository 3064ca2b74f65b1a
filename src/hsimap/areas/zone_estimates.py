"""Estimate the true area of each class in each zone, such as a district, from the sample points that lie in it.

Each zone is treated as a small map of its own, with the sample's strata cut to its outline. Every zone gets the map's
plain pixel counts. One that holds enough of the sample also gets corrected areas, and a note explains the others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsimap.accuracy.intervals import IntervalEstimate
from hsimap.areas.estimators import MAX_UNSAMPLED_SHARE, MIN_POINTS_IN_ZONE, cross_tabulate, estimate_in_zone
from hsimap.areas.reference import Reference
from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array
from hsimap.core.messages import Option, counted, listing
from hsimap.core.notes import Note
from hsimap.io.zone_files import Zoning
from hsimap.mapping.zonal_areas import Zone, ZonePixels, ZoneWalk, mapped_zone


def assess_zones(
    zoning: Zoning, whole: Strata, labels: Reference, classes: Array, names: Sequence[str], shown: Array
) -> tuple[tuple[Zone, ...], list[Note]]:
    """Return the zones with their mapped and corrected areas, and notes.

    ``whole`` is the map or area that the zones divide, of which a sample may cover only a part. ``classes`` has each
    reference label's index in ``names``, or −1 if it is not used. Only the classes whose indices are ``shown`` get
    figures.
    """
    design = labels.design
    is_used = classes >= 0
    positions = labels.positions[is_used]
    point_strata = labels.drawn_in[is_used]
    point_classes = classes[is_used]
    stratum_count = len(design.names) + 1  # stratum 0 is mapped ground that was not sampled
    table_shape = stratum_count, len(names)
    counts_everywhere = cross_tabulate(point_strata, point_classes, table_shape)

    zones = []
    obstacles = {}  # by the zone's name: the reason to give if it gets no corrected areas
    walk = ZoneWalk(zoning, whole.map.indices)
    for name, pixels in walk:
        is_inside = pixels.holds(positions)
        point_count = int(is_inside.sum())
        zone = replace(_counted_zone(name, pixels, whole, names, shown), answers=point_count)
        if labels.is_sample and design.image is not None and point_count >= MIN_POINTS_IN_ZONE:
            sizes, areas = _strata_in_zone(zone, pixels, design.image, stratum_count)
            counts_inside = cross_tabulate(point_strata[is_inside], point_classes[is_inside], table_shape)
            shares = estimate_in_zone(counts_inside, counts_everywhere, areas / areas.sum(), sizes)
            zone = _with_estimates(zone, shares, shown)
            obstacles[name] = _largest_unsampled_part(counts_inside, areas, design.names)
        else:
            obstacles[name] = counted(point_count, "checked point")
        zones.append(zone)
    return tuple(zones), [*_notes_on_missing_estimates(zones, obstacles, labels), *walk.notes]


def _counted_zone(name: str, pixels: ZonePixels, whole: Strata, names: Sequence[str], shown: Array) -> Zone:
    """Count a zone on the assessed ground. If the map has more of the zone than that, count all of it too."""
    zone = mapped_zone(name, pixels, whole.image, {names[index]: index + 1 for index in shown.tolist()})
    zone = replace(zone, assessed_share=zone.mapped_share)
    if whole.image is whole.map.indices:
        return zone
    map_value_by_name = {names[index]: index + 1 for index in range(len(whole.map.legend))}
    on_whole_map = mapped_zone(name, pixels, whole.map.indices, map_value_by_name)
    if sum(on_whole_map.mapped_pixels.values()) == sum(zone.mapped_pixels.values()):
        return zone
    return replace(
        zone,
        mapped_share=on_whole_map.mapped_share,
        whole_map_pixels=on_whole_map.mapped_pixels,
        whole_map_ha=on_whole_map.mapped_ha,
    )


def _strata_in_zone(zone: Zone, pixels: ZonePixels, strata_image: Array, stratum_count: int) -> tuple[Array, Array]:
    """Return each stratum's pixels in the zone, and its area there: in hectares, or in pixels if there is no CRS.

    The image has 0 both on nodata and on ground that was not sampled. Only the latter counts as stratum 0, so its size
    is what the other strata leave of the zone's mapped ground.
    """
    sizes, hectares = pixels.count(strata_image, stratum_count)
    sizes[0] = sum(zone.mapped_pixels.values()) - sizes[1:].sum()
    if hectares is None:
        return sizes, sizes
    if zone.mapped_ha is not None:
        hectares[0] = sum(zone.mapped_ha.values()) - hectares[1:].sum() if sizes[0] else 0
    return sizes, hectares


def _with_estimates(zone: Zone, shares: IntervalEstimate, shown: Array) -> Zone:
    """Add the estimated shares of the ``shown`` classes to a zone, and their hectares, unless they are undefined."""
    if np.isnan(shares.value).any():
        return zone
    index_by_name = dict(zip(zone.mapped_pixels, shown, strict=True))
    area_share, area_share_interval = _by_class_name(shares, index_by_name, scale=1)
    zone = replace(zone, area_share=area_share, area_share_interval=area_share_interval)
    if zone.mapped_ha is None:
        return zone
    area_ha, area_ha_interval = _by_class_name(shares, index_by_name, scale=sum(zone.mapped_ha.values()))
    return replace(zone, area_ha=area_ha, area_ha_interval=area_ha_interval)


def _by_class_name(
    shares: IntervalEstimate, index_by_name: dict[str, int], scale: float
) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    """Return the shares and their intervals, multiplied by ``scale``, as dictionaries by class name."""
    # Rounding makes 0.9999999999999999 a clean 1.
    value = scale * shares.value.round(14)
    low = scale * shares.low.round(14)
    high = scale * shares.high.round(14)
    values = {name: float(value[index]) for name, index in index_by_name.items()}
    intervals = {name: (float(low[index]), float(high[index])) for name, index in index_by_name.items()}
    return values, intervals


def _largest_unsampled_part(counts_inside: Array, areas: Array, stratum_names: Sequence[str]) -> str:
    """Describe the largest of the strata that have no point in a zone."""
    has_points = counts_inside.any(axis=1)
    largest = int(np.where(has_points, 0, areas).argmax())
    if largest == 0:
        return "partly not sampled"
    return f"no checked point in mapped {stratum_names[largest - 1]}"


def _notes_on_missing_estimates(zones: Sequence[Zone], obstacles: dict[str, str], labels: Reference) -> list[Note]:
    uncorrected = [zone for zone in zones if zone.area_share is None and any(zone.mapped_pixels.values())]
    if not uncorrected or not labels.is_sample:
        return []
    if labels.design.image is None:
        note = Note(
            "No corrected areas by zone, since this sample stores no copy of the map that it was drawn on.",
            "Assess the map that it was drawn on, with any {area} that it was drawn in.",
            area=Option("area"),
        )
        return [note]
    zones_with_reasons = [f"{zone.name} ({obstacles[zone.name]})" for zone in uncorrected]
    note = Note(
        "No corrected areas for these zones: {zones}. A zone needs at least {points} checked points, and the mapped "
        "classes that they fall in must make up {share:.0%} of it.",
        "Draw a larger sample, or use larger zones.",
        zones=listing(zones_with_reasons, 10),
        points=MIN_POINTS_IN_ZONE,
        share=1 - MAX_UNSAMPLED_SHARE,
    )
    return [note]
