"""The part of a card that says how a cube becomes the input of a graph model."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class GraphSettings(_Table):
    """How blocks, superpixels and graphs are made. Distances count in deviations within a class."""

    block: int = Field(default=160, ge=16, le=1024)
    overlap: int = Field(default=16, ge=2, multiple_of=2)
    superpixel_sizes: tuple[Annotated[int, Field(ge=4)], ...] = Field(
        default=(12, 20, 35, 60, 100, 200), min_length=1, max_length=16
    )
    compactness: float = Field(default=5.0, gt=0)
    spectral_neighbours: int = Field(default=8, ge=1, le=64)
    sigma: float = Field(default=2.0, gt=0)
    self_loop: float = Field(default=2.0, gt=0)

    @model_validator(mode="after")
    def _check_overlap(self) -> Self:
        if 3 * self.overlap > self.block:
            raise ValueError("the overlap can be a third of the block at most")
        return self


class Spectra(_Table):
    """components = ((reflectance - mean) / deviation) @ weights, with a row for each of the card's bands.

    `loadings` go the other way, from components to standardised bands. `band_count` includes the
    bands of the training cube that were dropped.
    """

    band_count: int
    wavelengths: Vector | None
    mean: Vector
    deviation: tuple[Annotated[float, Field(gt=0)], ...]
    weights: Matrix = Field(min_length=1)
    loadings: Matrix

    @property
    def component_count(self) -> int:
        return len(self.weights[0])

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        by_band = self.wavelengths or self.mean, self.mean, self.deviation, self.weights, self.loadings
        if len(set(map(len, by_band))) > 1 or len(set(map(len, self.weights + self.loadings))) > 1:
            raise ValueError("the tables of spectra differ in size")
        return self


class GraphCard(_Table):
    """SLIC and the spectral graph work on components @ `discriminants`."""

    settings: GraphSettings
    spectra: Spectra
    discriminants: Matrix

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        widths = set(map(len, self.discriminants))
        if len(self.discriminants) != self.spectra.component_count or len(widths) != 1 or 0 in widths:
            raise ValueError("discriminants need one row, of one length, for each component")
        return self
