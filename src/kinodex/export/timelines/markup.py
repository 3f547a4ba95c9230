"""What the two XML formats share."""

from xml.etree import ElementTree


def document(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{ElementTree.tostring(root, "unicode")}\n'


def timecode_format(drop_frame: bool) -> str:
    return "DF" if drop_frame else "NDF"
