"""An XMP packet: reading and changing its lists of text, without disturbing anything else."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lxml import etree

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "mimsi": "urn:mimsi-index:xmp:1/",
}
_RDF, _DESCRIPTION, _ITEM, _ABOUT = (
    f"{{{_NAMESPACES['rdf']}}}{name}" for name in ("RDF", "Description", "li", "about")
)
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_EXTENSION = "photoshop:SidecarForExtension"
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_XML = re.compile("[\0-\x1f\ufffe\uffff]")


def as_text(value: str) -> str:
    """Text on one line, without the characters that XML cannot hold."""
    return " ".join(_NOT_XML.sub(" ", value).split())


class Packet:
    """Properties are named with their usual prefix, such as "dc:subject".

    Raises ValueError, with the reason, for bytes that are not XMP. No bytes are an empty packet.
    """

    def __init__(self, content: bytes = b"") -> None:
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
        return next((value.lower() for value in self.values(_EXTENSION)), None)

    def set_extension(self, extension: str) -> None:
        """Name the picture of a new sidecar, so that a later picture of the same stem does not take it."""
        tag = _tag(_EXTENSION)
        if extension.isascii() and extension.isalnum():
            self._drop_attributes(tag)
            next(iter(self._properties(tag) or [self._add(tag)])).text = extension

    def set_caption(self, caption: str) -> None:
        alternatives = etree.SubElement(self._add(_tag("dc:description")), _tag("rdf:Alt"))
        etree.SubElement(alternatives, _ITEM, {_LANGUAGE: "x-default"}).text = caption

    def values(self, name: str) -> list[str]:
        """Some programs write a lone value as plain text or as an attribute, in place of a list."""
        tag = _tag(name)
        texts = [own.get(tag) for own in self._rdf.iterchildren(_DESCRIPTION)]
        for own in self._properties(tag):
            texts += [own.text, *(item.text for item in own.iter(_ITEM))]
        return list(dict.fromkeys(text.strip() for text in texts if text and text.strip()))

    def set_values(self, name: str, values: Iterable[str]) -> bool:
        """Returns whether the list changed. The items that stay are not touched, so they keep their qualifiers."""
        tag, missing = _tag(name), dict.fromkeys(values)
        if missing.keys() == set(self.values(name)):
            return False
        self._drop_attributes(tag)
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
            items = next(holder.iterchildren("*"), None)
            if items is None:
                items = etree.SubElement(holder, _tag("rdf:Seq" if name == "digiKam:TagsList" else "rdf:Bag"))
            for value in missing:
                etree.SubElement(items, _ITEM).text = value
        return True

    def to_bytes(self) -> bytes:
        if self._fresh:
            etree.indent(self._tree, " ")
        return etree.tostring(self._tree, encoding="utf-8") + b"\n"

    def _properties(self, tag: str) -> list[etree._Element]:
        return [found for own in self._rdf.iterchildren(_DESCRIPTION) for found in own.iterchildren(tag)]

    def _drop_attributes(self, tag: str) -> None:
        for description in self._rdf.iterchildren(_DESCRIPTION):
            description.attrib.pop(tag, None)

    def _add(self, tag: str) -> etree._Element:
        """A property in a description of its own, which is how XMP lets a packet gain a namespace."""
        about = next((own.get(_ABOUT) for own in self._rdf.iterchildren(_DESCRIPTION)), None) or ""
        used = {prefix: uri for prefix, uri in _NAMESPACES.items() if uri == etree.QName(tag).namespace}
        return etree.SubElement(etree.SubElement(self._rdf, _DESCRIPTION, {_ABOUT: about}, used), tag)


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
