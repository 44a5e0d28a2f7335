"""Loading a model file."""

import hashlib
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from geoinfer.errors import ModelError
from geoinfer.models.card import CARD_KEY, CARD_VERSION, ModelCard
from geoinfer.runtimes.onnx_runtime import cpu_runtime
from geoinfer.validation import describe_faults

SHIPPED_FOLDER = Path(__file__).parent / "shipped"
MAX_MODEL_BYTES = 2**31  # what one ONNX file can hold


@dataclass(frozen=True)
class Model:
    """It carries its own bytes, so cluster workers need not see the file."""

    source: str
    card: ModelCard = field(compare=False)
    sha256: str
    content: bytes = field(repr=False, compare=False)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_FOLDER.glob("*.onnx"))


def load_model(name_or_path: str | Path | Model) -> Model:
    """A shipped model by name, or a model file."""
    if isinstance(name_or_path, Model):
        return name_or_path
    source = str(name_or_path)
    path = SHIPPED_FOLDER / f"{source}.onnx" if source in shipped_models() else Path(source)
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{source} is larger than 2 GiB, the most that a model file can be.")
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {source}: {error.strerror}. "
            f"Give an .onnx file, or one of: {', '.join(shipped_models())}."
        ) from error
    try:
        metadata = cpu_runtime(content, source).session.get_modelmeta().custom_metadata_map
    except ModelError:
        if not _is_plain_with_outside_weights(content):
            raise
        metadata = {}
    if CARD_KEY not in metadata:
        raise ModelError(
            f"{source} has no geoinfer model card. Describe its bands and classes in a JSON file, and run: "
            f"geoinfer export {shlex.quote(source)} --card CARD.json -o MODEL.onnx"
        )
    return Model(source, parse_card(metadata[CARD_KEY], source), hashlib.sha256(content).hexdigest(), content)


def _is_plain_with_outside_weights(content: bytes) -> bool:
    """As torch exports a network. The runtime cannot load it, but what it lacks is a card."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load_from_string(content).graph.initializer
    except DecodeError:
        return False
    return any(tensor.external_data for tensor in tensors) and CARD_KEY.encode() not in content


class _Versioned(BaseModel):
    version: int = CARD_VERSION


def parse_card(text: str, source: str) -> ModelCard:
    try:
        version = _Versioned.model_validate_json(text).version
        if version > CARD_VERSION:
            raise ModelError(
                f"{source} has a card of version {version}; this geoinfer reads up to {CARD_VERSION}. "
                "Upgrade geoinfer."
            )
        return ModelCard.model_validate_json(text)
    except ValidationError as error:
        raise ModelError(
            f"{source} has an invalid model card ({describe_faults(error)}). Export the model again."
        ) from error
