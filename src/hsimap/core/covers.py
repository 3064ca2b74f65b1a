"""Recognising the common kinds of land cover, such as water or forest, in the names that users give their classes."""

import re

from hsimap.core.spelling import words_of

WATER = "water"
_WORDS_OF_COVER = {
    WATER: "water waterbody waterway watercourse freshwater seawater openwater lake river sea ocean pond reservoir "
    "stream canal lagoon wasser gewasser eau agua acqua 水 水体 水域",
    "forest": "forest forested rainforest tree treecover wood woodland conifer coniferous deciduous broadleaf "
    "broadleaved evergreen wald laubwald nadelwald foret bosque floresta 林地 森林",
    "grass": "grass grassland meadow pasture rangeland lawn herbaceous vegetation veg lowveg prairie wiese grunland "
    "草地",
    "shrub": "shrub shrubland scrub scrubland bush bushland heath heathland",
    "crop": "crop cropland arable agriculture agricultural farmland cultivated acker 耕地 农田",
    "soil": "soil baresoil bare bareground bareland barren dirt boden 裸地 裸土",
    "sand": "sand beach dune desert",
    "rock": "rock bedrock stone gravel scree",
    "urban": "urban built builtup building roof rooftop house settlement residential industrial developed city town "
    "gebaude siedlung 建筑 建筑物",
    "road": "road street highway motorway pavement paved asphalt concrete impervious sealed strasse 道路",
    "snow": "snow ice glacier",
    "wetland": "wetland marsh saltmarsh marshland swamp bog fen peatland mangrove reed reedbed 湿地",
    "shadow": "shadow",
}
_COVER_OF_WORD = {word: cover for cover, words in _WORDS_OF_COVER.items() for word in words.split()}
_DENIALS_BEFORE = {"no", "non", "not", "without", "former", "cleared", "burnt", "burned", "dead"}
_DENIALS_AFTER = {"free", "loss"}
# The words that may follow one for water. With another, as in "river bank" or "water hyacinth", the class is no water.
_KINDS_OF_WATER = {
    *("body", "course", "surface", "area", "class", "feature", "channel", "and", "or", "open", "inland", "coastal"),
    *("deep", "shallow", "clear", "turbid", "muddy", "dark", "bright", "fresh", "salt", "permanent", "seasonal"),
}
# What follows one of these only qualifies the name before it, as in "Forest with clearings" or "Water (deep)".
_QUALIFIER = re.compile(r"[(\[,;:]|\s[-–]\s|(?<![^\W_])(?:with|in|on|near|under)(?![^\W_])", re.IGNORECASE)


def cover_of(name: str) -> str | None:
    """Return the kind of cover that a class's name states, or None. Of two kinds the last counts, as in "forest road".

    >>> [cover_of(name) for name in ("Water bodies", "deciduous_forest", "LowVegetation", "Forest roads")]
    ['water', 'forest', 'grass', 'road']
    >>> [cover_of(name) for name in ("Watermelon", "non-forest", "River bank", "Dry lake")]
    [None, None, None, None]
    """
    subject = _QUALIFIER.split(name, maxsplit=1)[0]
    words = [_singular(word) for word in words_of(subject)]
    covers = [_COVER_OF_WORD[word] for place, word in enumerate(words) if _names_a_cover(words, place)]
    if not covers:
        return None
    is_list = len(set(covers)) > 2  # such as "Buildings-Grass-Trees", which begins with the main one
    return covers[0] if is_list else covers[-1]


def _singular(word: str) -> str:
    forms = word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
    return next((form for form in forms if form in _COVER_OF_WORD or form in _KINDS_OF_WATER), word)


def _names_a_cover(words: list[str], place: int) -> bool:
    cover = _COVER_OF_WORD.get(words[place])
    before = words[:place]
    after = words[place + 1 :]
    if cover is None or _DENIALS_BEFORE.intersection(before[-1:]) or _DENIALS_AFTER.intersection(after[:1]):
        return False
    if cover != WATER:
        return True
    is_only_numbered_or_described = all(word in _KINDS_OF_WATER or word.isdigit() or len(word) == 1 for word in after)
    return is_only_numbered_or_described and not {"dry", "dried"}.intersection(before)
