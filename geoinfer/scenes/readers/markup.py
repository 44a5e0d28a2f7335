"""XML metadata. Python's parser fetches no entities and stops runaway expansion."""

from xml.etree import ElementTree

from geoinfer.errors import SceneError


def parse_xml(content: bytes, source: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise SceneError(
            f"{source} is not well-formed XML ({error}). Restore or download it again."
        ) from error
