"""Reading text and XML files safely: with a limit on their size, and without XML entities."""

import codecs
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import Message, Option

MAX_XML_MB = 32
#: The rest of a sentence that begins with a file's name.
NOT_UTF8 = Message(
    "is not UTF-8 text. Save it as UTF-8, or name its encoding, as in {encoding}, gbk or utf-16.",
    encoding=Option("encoding", "cp1252"),
)
# UTF-32 comes before UTF-16, whose little-endian mark is the start of its own.
_BYTE_ORDER_MARKS = {
    "utf-8": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def _check_size(path: Path, megabytes: int) -> None:
    if path.stat().st_size > megabytes * 10**6:
        raise InputError(
            "{file} is larger than {limit} MB, the limit for a file of its kind.", file=path, limit=megabytes
        )


def read_text(path: Path, megabytes: int, encoding: str | None = None) -> str:
    """Read a file of at most ``megabytes`` as UTF-8, unless ``encoding`` or a byte-order mark names another.

    Bytes that cannot be decoded become U+FFFD, by which `garbled_names` later knows a wrong encoding.
    """
    _check_size(path, megabytes)
    text = path.read_text(encoding or marked_encoding(path) or "utf-8", errors="replace")
    return text.removeprefix("\ufeff")


def marked_encoding(path: Path) -> str | None:
    """Return the encoding that a text file states by its byte-order mark, or None if it has no mark."""
    with path.open("rb") as file:
        start = file.read(len(codecs.BOM_UTF32))
    return next((encoding for encoding, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), None)


def read_xml(path: Path) -> Element:
    _check_size(path, MAX_XML_MB)
    return parse_xml(path, path.read_bytes())


def parse_xml(name: object, content: bytes | str) -> Element:
    """Return the root element. ``name`` says in an error where the content came from."""
    with reading(name, "XML"):
        try:
            return ElementTree.fromstring(content)
        except DefusedXmlException:
            raise InputError(
                "{file} defines XML entities, which can expand without limit and are refused. Remove its DOCTYPE.",
                file=name,
            ) from None


def refuse_entities(path: Path) -> None:
    """Check XML that another library will parse. Its start is enough, since entities precede the first element."""
    with path.open("rb") as file:
        start = file.read(min(path.stat().st_size, MAX_XML_MB * 10**6))
    if b"<!ENTITY" in start:
        parse_xml(path, start)
