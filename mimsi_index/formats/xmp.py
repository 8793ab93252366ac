"""The keywords in an XMP packet: reading them, and changing them without disturbing anything else."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lxml import etree

from mimsi_index.formats.statements import is_marked, marked

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "mimsi": "urn:mimsi-index:xmp:1/",
}
_RDF, _DESCRIPTION, _BAG, _ITEM, _ABOUT = (
    f"{{{_NAMESPACES['rdf']}}}{name}" for name in ("RDF", "Description", "Bag", "li", "about")
)
_SUBJECT = f"{{{_NAMESPACES['dc']}}}subject"
_ADDED = f"{{{_NAMESPACES['mimsi']}}}Added"  # the people's tags that an export put there, and so may take away
_EXTENSION = f"{{{_NAMESPACES['photoshop']}}}SidecarForExtension"
_HIERARCHIES = {f"{{{_NAMESPACES['lr']}}}hierarchicalSubject": "|", f"{{{_NAMESPACES['digiKam']}}}TagsList": "/"}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_XML = re.compile("[\0-\x1f\ufffe\uffff]")

Keyword = tuple[str, ...]  # from the top of its hierarchy down; a flat keyword has one level


@dataclass(frozen=True)
class Keywords:
    """People's keywords, and how many predicted ones stand beside them."""

    given: list[Keyword]
    predictions: int


class Packet:
    """Raises ValueError, with the reason, for bytes that are not XMP. No bytes are an empty packet."""

    def __init__(self, content: bytes) -> None:
        self._fresh = not content.strip()
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        content = content if b"\0" in content[:4] else content.strip(b"\0 \t\r\n")  # embedded packets are padded
        try:
            self._tree = etree.fromstring(content or _EMPTY, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is not well-formed XML (line {error.lineno})") from None
        rdf = next(self._tree.iter(_RDF), None)
        if rdf is None or self._tree.docinfo.doctype:
            raise ValueError("it is XML, but not XMP")
        self._rdf: etree._Element = rdf

    @property
    def extension(self) -> str | None:
        """The extension of the picture that a sidecar says it is for, in lower case."""
        values = (own.get(_EXTENSION) or own.findtext(_EXTENSION) for own in self._rdf.iterchildren(_DESCRIPTION))
        return next((value.strip().lower() for value in values if value), None)

    def keywords(self) -> Keywords:
        flat = self._values(_SUBJECT)
        paths = {
            tuple(filter(None, map(str.strip, value.split(mark)))): None
            for tag, mark in _HIERARCHIES.items()
            for value in self._values(tag)
        }
        paths |= {tuple(filter(None, map(str.strip, value.split("|")))): None for value in flat if "|" in value}
        # darktable keeps its own bookkeeping under this keyword, and lists every level of it as a flat one too.
        internal = {level for path in paths if path[:1] == ("darktable",) for level in path}
        nested = [path for path in paths if path and path[0] != "darktable"]
        covered = internal | {path[-1] for path in nested}
        every = nested + [(value,) for value in flat if value not in covered and "|" not in value]
        given = [keyword for keyword in every if not is_marked(keyword[-1])]
        return Keywords(given, len(every) - len(given))

    def retag(self, given: Sequence[str], predicted: Sequence[str], key: Callable[[str], str]) -> bool:
        """Replace the tags of earlier exports. Names are the same if their `key` is. Returns whether any changed."""
        before, added = self._values(_SUBJECT), self._values(_ADDED)
        people, model = ([" ".join(_NOT_XML.sub(" ", name).split()) for name in own] for own in (given, predicted))
        ours = set(map(key, added))
        theirs = [value for value in before if key(value) not in ours and not is_marked(value)]
        present = set(map(key, theirs))
        new = [name for name in people if key(name) not in present]
        guesses = [marked(name) for name in model if key(name) not in present]
        if sorted(before) == sorted([*theirs, *new, *guesses]) and sorted(added) == sorted(new):
            return False
        for tag, mark in _HIERARCHIES.items():  # where a photo manager has copied ours to
            stale = (ours - set(map(key, new))).__contains__
            values = self._values(tag)
            kept = [
                value
                for value in values
                if mark in value or value in guesses or not (is_marked(value) or stale(key(value)))
            ]
            if kept != values:
                self._set(tag, kept)
        self._set(_SUBJECT, [*theirs, *new, *guesses])
        self._set(_ADDED, new)
        return True

    def to_bytes(self, extension: str) -> bytes:
        """A new sidecar names its picture's extension, so that a later picture of the same stem does not take it."""
        if self._fresh:
            if extension.isascii() and extension.isalnum():
                self._add(_EXTENSION).text = extension
            etree.indent(self._tree, " ")
        return etree.tostring(self._tree, encoding="utf-8") + b"\n"

    def _properties(self, tag: str) -> list[etree._Element]:
        return [found for own in self._rdf.iterchildren(_DESCRIPTION) for found in own.iterchildren(tag)]

    def _values(self, tag: str) -> list[str]:
        """Some programs write a lone keyword as plain text or as an attribute, in place of a bag."""
        texts = [own.get(tag) for own in self._rdf.iterchildren(_DESCRIPTION)]
        for own in self._properties(tag):
            texts += [own.text, *(item.text for item in own.iter(_ITEM))]
        return list(dict.fromkeys(text.strip() for text in texts if text and text.strip()))

    def _set(self, tag: str, values: list[str]) -> None:
        """The items that stay are not touched, so they keep their qualifiers."""
        missing = dict.fromkeys(values)
        for description in self._rdf.iterchildren(_DESCRIPTION):
            description.attrib.pop(tag, None)
        properties = self._properties(tag)
        for own in properties:
            own.text = None if (own.text or "").strip() else own.text
            for item in list(own.iter(_ITEM)):
                if (text := (item.text or "").strip()) in missing:
                    del missing[text]
                elif text:
                    item.getparent().remove(item)
        if missing:
            holder = properties[0] if properties else self._add(tag)
            bag = next(holder.iterchildren("*"), None)
            bag = etree.SubElement(holder, _BAG) if bag is None else bag
            for value in missing:
                etree.SubElement(bag, _ITEM).text = value

    def _add(self, tag: str) -> etree._Element:
        """A property in a description of its own, which is how XMP lets a packet gain a namespace."""
        about = next((own.get(_ABOUT) for own in self._rdf.iterchildren(_DESCRIPTION)), None) or ""
        used = {prefix: uri for prefix, uri in _NAMESPACES.items() if uri == etree.QName(tag).namespace}
        return etree.SubElement(etree.SubElement(self._rdf, _DESCRIPTION, {_ABOUT: about}, used), tag)
