"""The recipe of `geoinfer train aerial`."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from geoinfer_training.aerial.augmentation import AugmentationSettings
from geoinfer_training.aerial.encoder import EncoderSettings
from geoinfer_training.loop import LoopSettings
from geoinfer_training.recipe import Settings


class DataSettings(Settings):
    """The [data] table. `train_share` is the paper's training ratio, for data that is not yet split.

    `footprint` is how many pixels of a scene fill the window; it follows the pixel size if unset.
    """

    window: int = Field(default=128, ge=32, le=1024, multiple_of=32)
    train_share: float = Field(default=0.8, gt=0, le=1)
    footprint: int | None = Field(default=None, ge=16, le=1024, multiple_of=8)


class MixSettings(Settings):
    """The [mix] table: shares of the windows that training sees.

    `plain` ones are only flipped, and `collage` ones take a strip of another. `blank` ones are made-up
    water, lawn and soil, which teach a class named Other.
    """

    plain: float = Field(default=0.15, ge=0, le=1)
    collage: float = Field(default=0.0, ge=0, le=1)
    blank: float = Field(default=0.0, ge=0, le=0.4)


class QuarterSettings(Settings):
    """The [quarters] table: further windows, each a quarter of an image, with loose labels.

    `table` gives each quarter a word, and `words` the classes that would be right for each word.
    """

    folders: tuple[str, ...] = Field(min_length=1)
    table: str
    words: dict[str, tuple[str, ...]]
    share: float = Field(default=0.2, gt=0, le=0.5)


class CardSettings(Settings):
    """The [card] table. `overlap` is how many windows cover a pixel along each axis."""

    name: str = ""
    precision: Literal["fp32", "int8"] = "int8"
    overlap: Literal[1, 2, 4, 8] = 2
    trained_on: str = ""
    colours: dict[str, Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]] = Field(default_factory=dict)


class FinetuningSettings(Settings):
    """`encoder_rate` is the encoder's learning rate as a multiple of the head's, which is the loop's."""

    trainer: Literal["aerial"] = "aerial"
    batch_size: int = Field(default=32, ge=2)
    steps_per_epoch: int | None = Field(default=None, ge=1)
    encoder_rate: float = Field(default=0.1, gt=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    data: DataSettings = DataSettings()
    mix: MixSettings = MixSettings()
    quarters: QuarterSettings | None = None
    augmentation: AugmentationSettings = AugmentationSettings()
    encoder: EncoderSettings = EncoderSettings()
    loop: LoopSettings = LoopSettings()
    card: CardSettings = CardSettings()

    @model_validator(mode="after")
    def _check_enlargement(self) -> Self:
        if self.data.footprint and not 1 / 4 <= self.data.footprint / self.data.window <= 16:
            raise ValueError("data.footprint must lie between a quarter of data.window and 16 times it")
        return self
