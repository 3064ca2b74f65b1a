"""Draw docs/demo.png, the README's picture, from a run of the demo."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from hsimap.report.pictures import map_picture
from hsimap.workflows.demo import demo

SIDE, GAP, LINE = 435, 12, 27

result = demo()
sheet = Image.new("RGB", (2 * SIDE + 2 * GAP + 250, SIDE), "white")
for place, picture in enumerate([Image.fromarray(result.preview), map_picture(result.map, result.classifier.legend)]):
    sheet.paste(picture.resize((SIDE, SIDE), Image.Resampling.NEAREST), (place * (SIDE + GAP), 0))
pen, left = ImageDraw.Draw(sheet), 2 * (SIDE + GAP)
for line, entry in enumerate(result.classes):
    top = 6 + line * LINE
    pen.rectangle((left, top, left + 15, top + 15), entry.colour, "grey")
    pen.text((left + 23, top - 1), entry.name, "black", ImageFont.load_default(15))
sheet.save(Path(__file__).with_name("demo.png"), optimize=True)
