"""Finding fonts that can print a user's text, such as class names in Chinese."""

from collections.abc import Iterable
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from hsimap.core.errors import OutputError

#: It comes with Matplotlib, and covers the Latin, Greek and Cyrillic alphabets among others.
_DEFAULT_FAMILY = "DejaVu Sans"


def families_for(texts: list[str]) -> list[str]:
    """Return font families that together can print the texts, and make them known to Matplotlib.

    The default family comes first. While any characters are missing, the installed font that has most of them is added.
    """
    characters = {character for text in texts for character in text if character.isprintable()}
    default_path = font_manager.findfont(font_manager.FontProperties(family=[_DEFAULT_FAMILY], weight="bold"))
    missing = characters - _covered_by(FT2Font(default_path), characters)
    families = [_DEFAULT_FAMILY]
    if not missing:
        return families

    coverage = _coverage_of_installed_fonts(missing)
    while missing:
        best_path = max(coverage, key=lambda path: len(coverage[path] & missing), default=None)
        if best_path is None or not coverage[best_path] & missing:
            raise _no_font_error(texts, missing)
        if all(font.fname != best_path for font in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(best_path)
        families.append(FT2Font(best_path).family_name)
        missing -= coverage[best_path]
    return families


def _coverage_of_installed_fonts(characters: set[str]) -> dict[str, set[str]]:
    """Return which of the characters each installed font has, by its path. Serif fonts come last, and so lose ties.

    The folders are searched afresh, since Matplotlib's cached list would lack a font that was installed on our advice.
    """
    coverage = {}
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("serif" in path.lower(), path)):
        with suppress(OSError, RuntimeError):  # FreeType cannot read the file
            font = FT2Font(path)
            # The Last Resort font claims every character, but draws only boxes.
            is_last_resort = "lastresort" in font.family_name.lower().replace(" ", "")
            if font.scalable and not is_last_resort:
                coverage[path] = _covered_by(font, characters)
    return coverage


def _covered_by(font: FT2Font, characters: Iterable[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def _no_font_error(texts: list[str], missing: set[str]) -> OutputError:
    words = " ".join(texts).split()
    example = next(word for word in words if missing & set(word))
    return OutputError(
        "No font on this machine can print '{example}'. Install one that can, and export again: for Chinese, "
        "Japanese and Korean that is Noto Sans CJK (on Debian and Ubuntu, `apt install fonts-noto-cjk`), and "
        "for other scripts their own Noto Sans (`fonts-noto-core`).",
        example=example,
    )
