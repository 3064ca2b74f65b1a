"""The text header of an ENVI image."""

from pathlib import Path

from hsimap.core.errors import InputError

MAX_BYTES = 8_000_000


def is_envi_header(path: Path) -> bool:
    """Other formats use the ending .hdr too."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(64).lstrip().upper().startswith("ENVI")


def read_header(path: Path) -> dict[str, str]:
    """Return the entries by lower-case key. Lists keep their commas and lose their braces."""
    if not is_envi_header(path):
        raise InputError(f"{path} is not an ENVI header: it does not begin with 'ENVI'. Give the image file itself.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which no ENVI header needs to be.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = (" ".join(line.split()) for line in text.split("\n") if not line.lstrip().startswith(";"))
    entries = {}
    for line in lines:
        key, equals, value = (part.strip() for part in line.partition("="))
        if value.startswith("{"):
            parts = [value[1:]]
            while "}" not in parts[-1]:
                if (more := next(lines, None)) is None:
                    raise InputError(f"{path} ends inside the list '{key}': a closing brace is missing.")
                parts.append(more)
            value = " ".join(parts).rpartition("}")[0].strip()
        if equals and value:
            entries[key.lower()] = value
    return entries
