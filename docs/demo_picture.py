"""Draw docs/demo.png, the README's picture, from a run of the demo."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hsimap import open_cube
from hsimap.core.area_units import area_text
from hsimap.report.pictures import map_picture, preview
from hsimap.workflows.demo import POINTS, demo

with TemporaryDirectory() as folder:
    done = demo(Path(folder))
accuracy = done.final.accuracy
low, high = accuracy.overall_interval

figure = Figure((12.4, 3.7), layout="constrained")
labels_axes, first_axes, final_axes = figure.subplots(1, 3)
labels_axes.imshow(preview(open_cube("indian-pines")), interpolation="nearest")
labels_axes.imshow(map_picture(done.labels, done.final.legend).convert("RGBA"), interpolation="nearest")
labels_axes.contour(done.labels > 0, [0.5], colors="white", linewidths=0.8)
labels_axes.set_title(f"A few labels\n{done.squares} small squares", loc="left")

first_axes.imshow(map_picture(done.first.map, done.first.legend).convert("RGBA"), interpolation="nearest")
rows, columns = done.sample.positions.T
first_axes.scatter(columns, rows, s=7, c="black", edgecolors="white", linewidths=0.4)
first_axes.set_title(f"A first map, and {POINTS} random points\n{accuracy.before_sample:.0%} right", loc="left")

final_axes.imshow(map_picture(done.final.map, done.final.legend).convert("RGBA"), interpolation="nearest")
final_axes.set_title(f"The final map\n{accuracy.overall:.1%} right ({low:.1%} to {high:.1%})", loc="left")
for axes in labels_axes, first_axes, final_axes:
    axes.set(xticks=[], yticks=[])

swatches = [Patch(facecolor=entry.colour, edgecolor="grey") for entry in done.final.classes]
texts = [
    f"{entry.name}\n{area_text(entry.area_ha, interval=entry.area_ha_interval)}" for entry in done.final.areas.classes
]
figure.legend(swatches, texts, loc="outside right center", frameon=False, labelspacing=1)
figure.savefig(Path(__file__).with_name("demo.png"), dpi=100)
