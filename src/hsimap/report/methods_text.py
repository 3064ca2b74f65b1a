"""What was done, as a paragraph for a paper or a thesis, and the works that it cites."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from hsimap.accuracy.intervals import VARIANCE_INFLATION
from hsimap.core.messages import counted, listing, words_for
from hsimap.core.plots import PlotGrid
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.methods import METHODS
from hsimap.methods.context import Context
from hsimap.report.text import library_alone, mapped_ground, measured_part, minimum_area, novel_share, overall_and_range

if TYPE_CHECKING:
    from hsimap.core.cube import Bands
    from hsimap.model.classifier import Description
    from hsimap.results.change import Change
    from hsimap.results.result import Result

_MOST_CLASSES_NAMED = 30
_GLMS = "the global and local manifold structure (GLMS) projection"
_GLMS_SPATIAL = f"a spatial variant of {_GLMS} (after Zhao and Cui 2015)"
_REDUCERS = {
    "glms": f"{_GLMS} (Zhao and Cui 2015)",
    "glms-spatial": _GLMS_SPATIAL,
    "pca": "principal component analysis",
    "mnf": "the minimum noise fraction transform (Green et al. 1988)",
    "isomap": "Isomap (Tenenbaum et al. 2000)",
    "lle": "locally linear embedding (Roweis and Saul 2000)",
    "le": "Laplacian eigenmaps (Belkin and Niyogi 2003)",
    "npe": "neighbourhood preserving embedding (He et al. 2005)",
    "lpp": "locality preserving projections (He and Niyogi 2003)",
    "lltsa": "linear local tangent space alignment (Zhang et al. 2007)",
    "isometric-projection": "isometric projection (Cai et al. 2007)",
    "spp": "sparsity preserving projections (Qiao et al. 2010)",
}
# The networks name their papers themselves.
_SOURCES = {"forest": " (Breiman 2001)", "svm": " (Cortes and Vapnik 1995)"}


def methods_paragraph(result: Result, version: str) -> str:
    """Say how the map was made and how its accuracy is known. ``version`` is that of hsimap."""
    description = result.description
    edited = ["The map was then edited in another program."] if result.provenance.is_edited else []
    if description is None or result.bands is None:
        return " ".join([_other_tools_map(result, version), *edited, *_accuracy(result)])
    sentences = [
        _image(result, result.bands, version),
        _labels(result),
        *_features(result, description),
        description.remark,
        *(_change(result.change, description) if result.change else _finishing(description)),
        *edited,
        *_accuracy(result),
        _novelty(result),
        f"The random seed was {description.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _size(result: Result) -> str:
    metres = pixel_metres(result.grid)
    grid = result.grid
    pixels = f"{grid.rows:,} × {grid.columns:,}"
    if isinstance(grid, PlotGrid):
        pixels = f"{len(grid.plots):,} separate plots, with {grid.pixels:,}"
    return f"{pixels} pixels" + (f" of {metres:g} m" if metres else "")


def _classes(result: Result) -> str:
    return f"{len(result.classes)} classes: {listing((entry.name for entry in result.classes), _MOST_CLASSES_NAMED)}"


def _other_tools_map(result: Result, version: str) -> str:
    return (
        f"The map ({_size(result)}) was made with another tool, and has {_classes(result)}. Its figures were computed "
        f"with hsimap {version}."
    )


def _image(result: Result, bands: Bands, version: str) -> str:
    inputs = result.provenance.inputs
    centres = [centre for centre in bands.wavelengths_nm or () if centre]
    band_facts = f"{len(bands)} bands"
    if centres:
        band_facts = f"{len(centres)} bands from {min(centres):.0f} to {max(centres):.0f} nm"
        if len(centres) < len(bands):
            band_facts += f", and {len(bands) - len(centres)} without a wavelength"
    image = "mosaic of flight lines" if inputs.lines else "image"
    if isinstance(result.grid, PlotGrid):
        image = "imagery"
    stack = f", stacked with {words_for(inputs.stack, 'client')}" if inputs.stack else ""
    within = ", within the study area," if inputs.area else ""
    if result.change:
        classes = listing((entry.name for entry in result.change.legend), _MOST_CLASSES_NAMED)
        return (
            f"The later image was put on the grid of the earlier {image} ({_size(result)}; {band_facts}{stack}). Both "
            f"were classified{within} with hsimap {version} into {len(result.change.legend)} classes: {classes}."
        )
    return (
        f"The {image} ({_size(result)}; {band_facts}{stack}) was classified{within} with hsimap {version} into "
        f"{_classes(result)}."
    )


def _labels(result: Result) -> str:
    if result.provenance.made_by == "predict":
        return "The model had been trained beforehand."
    if result.change:
        later = ", and with labels of its own" if result.provenance.inputs.later_labels else ""
        is_context = result.description and result.description.method == Context.name
        spectra_alone = " It was mapped by each pixel's own spectrum, without smoothing." if is_context else ""
        return (
            f"The labels describe the earlier date. The later was trained with those on unchanged ground{later}."
            f"{spectra_alone}"
        )
    pixels = sum(entry.labelled_pixels or 0 for entry in result.classes)
    groups = sum(entry.labelled_groups or 0 for entry in result.classes)
    spectra = sum(entry.library_spectra for entry in result.classes)
    sample = result.provenance.trained_sample
    if sample:
        from hsimap.model.sample_training import PIXELS_PER_POLYGON  # which is slow to load for `predict`

        points = len(sample.positions)
        sources = []
        if pixels > points:
            sources.append(f"{pixels - points:,} labelled pixels, at most {PIXELS_PER_POLYGON} of any one polygon")
        if spectra:
            sources.append(f"{spectra:,} spectra of a library")
        sources.append(f"the {points:,} answered points of a random sample")
        return (
            f"The model was trained on {', and on '.join(sources)}, which was stratified by the classes of an earlier "
            "map."
        )
    kinds = []
    if pixels == groups > 0:
        kinds.append(f"{pixels:,} separate pixels")
    elif pixels:
        kinds.append(f"{pixels:,} pixels in {groups:,} separate polygons, points or patches")
    if spectra:
        kinds.append(f"{spectra:,} spectra of a library")
    return f"The training labels were {', and '.join(kinds)}."


def _features(result: Result, made: Description) -> list[str]:
    sentences = []
    if made.brightness == "normalise":
        sentences.append("To remove differences in illumination, each spectrum was divided by its mean absolute value.")
    if made.reducer:
        reducer = _REDUCERS.get(str(made.reducer["name"]), made.reducer["name"])
        sentences.append(f"The standardised bands were reduced to {made.reducer['dims']} features by {reducer}.")
    if made.about != Context.about:  # the method's name would not do: `context` of hsimap 0.1 worked otherwise
        return [*sentences, f"The classifier was {made.about}{_SOURCES.get(made.method, '')}."]
    count = made.settings["features"]
    features = f"up to {count} principal components and up to {count} features from {_GLMS_SPATIAL}"
    if library_alone(result):
        return [*sentences, f"The classifier was kernel ridge regression on {features}."]
    weighting = "were weighted by cross-validation, and the two widest scales were used only near the labels"
    if result.provenance.trained_sample:
        weighting = "and the pixel's position were weighted by the marginal likelihood of the sample"
    return [
        *sentences,
        f"Each pixel was described by {features}. "
        "The latter were also smoothed at four scales with an edge-preserving filter (Gastal and "
        f"Oliveira 2011). The classifier was kernel ridge regression, in which those sets of features {weighting}.",
    ]


def _change(change: Change, description: Description) -> list[str]:
    fit = "in its iteratively reweighted form (IR-MAD; Nielsen 2007)"
    ground = "the scene"
    if change.is_widespread:
        fit = "fitted on the ground that was most alike on both dates (after Nielsen 2007)"
        ground = "the unchanged ground"
    sentences = [
        f"The spectra were compared by multivariate alteration detection, {fit}, on the leading principal components "
        "of each date. The magnitude of change was the root mean square of the standardised differences over 3 × 3 "
        f"pixels. A pixel was given a transition only if that was over {change.threshold:.1f}, a threshold set by the "
        f"median of {ground}, and the two maps differed. Otherwise it kept its earlier class."
    ]
    if any(len(names) > 1 for names in change.members.values()):
        sentences.append("Transitions without a class of their own were pooled by the class that they came from.")
    if description.min_area:
        sentences.append(
            f"The minimum mapping unit was {minimum_area(description.min_area)}: smaller changes were left out, and "
            "any other smaller 4-connected patch was given to a neighbouring class."
        )
    return sentences


def _finishing(description: Description) -> list[str]:
    sentences = []
    if description.merged:
        merges = [f"{listing(parts, _MOST_CLASSES_NAMED)} as {name}" for name, parts in description.merged.items()]
        sentences.append(f"Some classes were trained apart and mapped as one: {'; '.join(merges)}.")
    if description.min_area:
        sentences.append(
            f"The minimum mapping unit was {minimum_area(description.min_area)}: each smaller "
            "4-connected patch was given to the neighbouring class that its scores favoured."
        )
    return sentences


def _accuracy(result: Result) -> list[str]:
    accuracy = result.accuracy
    if accuracy.overall is None or accuracy.overall_interval is None:
        return ["The accuracy of this map was not assessed."]
    overall, span = overall_and_range(accuracy)
    kappa = f"; kappa {accuracy.kappa:.3f}" if accuracy.has_class_figures and accuracy.kappa is not None else ""
    if accuracy.is_estimate:
        sentences = [
            f"The overall accuracy of the whole {mapped_ground(result)} was estimated at "
            f"{overall} (likely range {span}). For this, training labels were held out at distances that match "
            "those between the map's pixels and the labels (nearest-neighbour distance matching; Milà et al. 2022). "
            "Each pixel's probability of being right was calibrated on those predictions, and averaged over the map. "
            "No probability sample was taken, so the range is not a confidence interval."
        ]
    elif accuracy.basis == "held-out sample":
        sentences = _cross_validation(result, f"{overall} (95% interval {span}{kappa})")
    elif accuracy.is_measured:
        independent = " that played no part in making the map" if result.provenance.lists_all_training else ""
        sentences = [
            f"On a stratified random sample of {accuracy.tested_pixels:,} points{independent}, "
            f"weighted by the areas of their strata (Olofsson et al. 2014; Stehman 2014), the overall accuracy "
            f"was {overall} (95% interval {span}{kappa}).{measured_part(accuracy.measured_share)}"
        ]
    else:
        tested = "test pixels that played no part in making the map"
        sentences = [
            f"On {accuracy.tested_pixels:,} {tested if accuracy.basis == 'test labels' else 'held-out pixels'}, the "
            f"overall accuracy was {overall} (likely range {span}{kappa}). The range is a Bayesian bootstrap (Rubin "
            "1981) over whole polygons, points or patches. These pixels were not a probability sample of the map."
        ]
    if result.areas and result.areas.skipped:
        sentences.append(
            f"Another {counted(result.areas.skipped, 'point')} had no answer. Points without one were taken to be "
            "missing at random within their strata."
        )
    if accuracy.position_only is not None:
        baseline = format(accuracy.position_only, accuracy.percent_format)
        sentences.append(f"A baseline that copies the class of the nearest label scored {baseline}.")
    if accuracy.line_left_out is not None:
        sentences.append(
            f"With {accuracy.lines_left_out} of the flight lines left out of the training in turn, their labels scored "
            f"{accuracy.line_left_out:.0%}."
        )
    if not accuracy.is_estimate and result.confidence.min() != NO_CONFIDENCE:
        held_out = "points of the sample" if result.provenance.trained_sample else "training labels"
        sentences.append(f"Each pixel's confidence was calibrated on held-out {held_out}.")
    return sentences


def _cross_validation(result: Result, figure: str) -> list[str]:
    """Describe how a sample measured the map that it trained, so that an auditor can judge it."""
    from hsimap.model.sample_training import FOLDS, NETWORK_FOLDS  # which is slow to load for `predict`

    assert result.description
    accuracy = result.accuracy
    method = METHODS.get(result.description.method)
    if result.description.method == Context.name:
        how = "without that point alone, with the kernel's weights as they were chosen on the whole sample"
    else:
        folds = f"one of {NETWORK_FOLDS if method.single_fold else FOLDS} random folds" if method else "a random fold"
        how = f"without {folds} of the sample, which held that point"
    cleaned = (
        " That class was cleaned to the minimum mapping unit as the map was." if result.description.min_area else ""
    )
    untrained = result.areas.answered - result.areas.held_out if result.areas else 0
    later = f" Those that were answered later ({untrained:,}) were compared with the map itself." if untrained else ""
    sentences = [
        "The reference data are not independent of the map, so its accuracy was cross-validated on that probability "
        "sample. Each point that trained was compared with the class from a model that was fitted "
        f"{how}.{cleaned}{later}",
        f"With the {accuracy.tested_pixels:,} points weighted by the areas of their strata (Olofsson et al. 2014; "
        f"Stehman 2014), the overall accuracy was {figure}.{measured_part(accuracy.measured_share)}",
        "Neighbouring points err together, so the intervals of all accuracies were widened, by taking the sample as "
        f"{VARIANCE_INFLATION} times smaller than it is (after Korn and Graubard 1998). "
        "A point may also mend its own error, so the upper limit of a class's accuracy disregards two of its errors. "
        "The areas rest only on the answers and the strata, and just their lower limits were widened in that way.",
    ]
    if accuracy.before_sample is not None and accuracy.before_sample_interval is not None:
        span = "{:.1%} to {:.1%}".format(*accuracy.before_sample_interval)
        sentences.append(
            f"On the same points, the earlier map, which they had not trained, measured {accuracy.before_sample:.1%} "
            f"(95% interval {span})."
        )
    return sentences


def _novelty(result: Result) -> str:
    if result.classes[0].unlike_pixels is None:
        return ""
    return (
        "Pixels whose spectra lay far from all training spectra were marked as novel, that is, outside the area of "
        f"applicability (after Meyer and Pebesma 2021); they made up {novel_share(result):.1%} of the map."
    )


_TGRS = "IEEE Transactions on Geoscience and Remote Sensing"
#: The works that a paragraph may cite, by the words that cite them.
_WORKS = {
    "Belkin and Niyogi 2003": "Belkin, M. and Niyogi, P. (2003). Laplacian eigenmaps for dimensionality reduction and "
    "data representation. Neural Computation 15(6), 1373–1396.",
    "Breiman 2001": "Breiman, L. (2001). Random forests. Machine Learning 45(1), 5–32. doi:10.1023/A:1010933404324",
    "Cai et al. 2007": "Cai, D., He, X. and Han, J. (2007). Isometric projection. AAAI Conference on Artificial "
    "Intelligence.",
    "Cortes and Vapnik 1995": "Cortes, C. and Vapnik, V. (1995). Support-vector networks. Machine Learning 20(3), "
    "273–297. doi:10.1007/BF00994018",
    "Gastal and Oliveira 2011": "Gastal, E. S. L. and Oliveira, M. M. (2011). Domain transform for edge-aware image "
    "and video processing. ACM Transactions on Graphics 30(4). doi:10.1145/2010324.1964964",
    "Green et al. 1988": "Green, A. A., Berman, M., Switzer, P. and Craig, M. D. (1988). A transformation for ordering "
    f"multispectral data in terms of image quality with implications for noise removal. {_TGRS} 26(1), 65–74. "
    "doi:10.1109/36.3001",
    "He and Niyogi 2003": "He, X. and Niyogi, P. (2003). Locality preserving projections. Advances in Neural "
    "Information Processing Systems 16.",
    "He et al. 2005": "He, X., Cai, D., Yan, S. and Zhang, H.-J. (2005). Neighborhood preserving embedding. IEEE "
    "International Conference on Computer Vision.",
    "Korn and Graubard 1998": "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small "
    "expected number of positive counts estimated from survey data. Survey Methodology 24(2), 193–201.",
    "Li et al. 2020": "Li, R., Zheng, S., Duan, C. et al. (2020). Classification of hyperspectral "
    "image based on double-branch dual-attention mechanism network. Remote Sensing 12(3), 582. doi:10.3390/rs12030582",
    "Meyer and Pebesma 2021": "Meyer, H. and Pebesma, E. (2021). Predicting into unknown space? Estimating the area of "
    "applicability of spatial prediction models. Methods in Ecology and Evolution 12(9), 1620–1633. "
    "doi:10.1111/2041-210X.13650",
    "Milà et al. 2022": "Milà, C., Mateu, J., Pebesma, E. and Meyer, H. (2022). Nearest neighbour distance matching "
    "Leave-One-Out Cross-Validation for map validation. Methods in Ecology and Evolution 13(6), 1304–1316. "
    "doi:10.1111/2041-210X.13851",
    "Nielsen 2007": "Nielsen, A. A. (2007). The regularized iteratively reweighted MAD method for change detection in "
    "multi- and hyperspectral data. IEEE Transactions on Image Processing 16(2), 463–478. doi:10.1109/TIP.2006.888195",
    "Olofsson et al. 2014": "Olofsson, P., Foody, G. M., Herold, M., Stehman, S. V., Woodcock, C. E. and Wulder, M. A. "
    "(2014). Good practices for estimating area and assessing accuracy of land change. Remote Sensing of Environment "
    "148, 42–57. doi:10.1016/j.rse.2014.02.015",
    "Paoletti et al. 2019": "Paoletti, M. E., Haut, J. M., Fernandez-Beltran, R., Plaza, J., Plaza, A. J. and Pla, F. "
    "(2019). Deep pyramidal residual networks for spectral–spatial hyperspectral image classification. "
    f"{_TGRS} 57(2), 740–754. doi:10.1109/TGRS.2018.2860125",
    "Qiao et al. 2010": "Qiao, L., Chen, S. and Tan, X. (2010). Sparsity preserving projections with applications to "
    "face recognition. Pattern Recognition 43(1), 331–341.",
    "Roweis and Saul 2000": "Roweis, S. T. and Saul, L. K. (2000). Nonlinear dimensionality reduction by locally "
    "linear embedding. Science 290(5500), 2323–2326.",
    "Rubin 1981": "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics 9(1), 130–134. "
    "doi:10.1214/aos/1176345338",
    "Song et al.": "Song, T., Zong, D., Liu, T., Fan, H., Huang, T., Jiang, X. and Wang, H. [The paper on SDLN, a "
    "light network with separable convolution and dense connections. In Chinese.]",
    "Stehman 2014": "Stehman, S. V. (2014). Estimating area and map accuracy for stratified random sampling when the "
    "strata are different from the map classes. International Journal of Remote Sensing 35(13), 4923–4939. "
    "doi:10.1080/01431161.2014.930207",
    "Tenenbaum et al. 2000": "Tenenbaum, J. B., de Silva, V. and Langford, J. C. (2000). A global geometric framework "
    "for nonlinear dimensionality reduction. Science 290(5500), 2319–2323.",
    "Wan et al. 2020": "Wan, S., Gong, C., Zhong, P., Du, B., Zhang, L. and Yang, J. (2020). Multiscale dynamic graph "
    f"convolutional network for hyperspectral image classification. {_TGRS} 58(5), 3162–3177. "
    "doi:10.1109/TGRS.2019.2949180",
    "Zhang et al. 2007": "Zhang, T., Yang, J., Zhao, D. and Ge, X. (2007). Linear local tangent space alignment and "
    "application to face recognition. Neurocomputing 70(7–9), 1547–1553.",
    "Zhao and Cui 2015": "Zhao, C. and Cui, X. (2015). Hyperspectral image feature extraction algorithm based on "
    "global and local manifold structure. ISSN 2095-5456, 2015(4), 283–288. In Chinese.",
    "Zhong et al. 2018": "Zhong, Z., Li, J., Luo, Z. and Chapman, M. (2018). Spectral–spatial residual network for "
    f"hyperspectral image classification: a 3-D deep learning framework. {_TGRS} 56(2), 847–858. "
    "doi:10.1109/TGRS.2017.2755542",
}


def references_in(text: str) -> list[str]:
    """The works that a text cites in brackets, in alphabetical order.

    >>> [work[:18] for work in references_in("A forest (Breiman 2001).")]
    ['Breiman, L. (2001)']
    """
    return [work for words, work in _WORKS.items() if re.search(rf"\b{re.escape(words)}[;)]", text)]
