"""What pydantic found wrong with a card, a recipe or a STAC item, in users' words."""

from pydantic import ValidationError


def describe_faults(error: ValidationError, key_name: str = "field") -> str:
    """The first few, each with its place. `key_name` is what the document's keys are called."""
    faults = []
    for fault in error.errors()[:3]:
        place, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        cause = f"no such {key_name}" if fault["type"] == "extra_forbidden" else cause
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults)
