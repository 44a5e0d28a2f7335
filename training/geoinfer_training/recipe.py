"""Recipes: TOML files of settings, which may extend one another and be changed with --set."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from geoinfer.validation import describe_faults
from geoinfer_training.errors import RecipeError

SHIPPED_RECIPES = Path(__file__).with_name("recipes")


class Settings(BaseModel):
    """Base of every recipe and of each of its tables. A misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class Recipe:
    """Settings as written, before the trainer that they name has checked them."""

    name: str
    values: dict[str, Any]

    def parse(self, shape: type[SettingsT]) -> SettingsT:
        try:
            return shape.model_validate(self.values)
        except ValidationError as error:
            faults = describe_faults(error, "setting")
            raise RecipeError(f"Recipe {self.name}: {faults}. Correct the recipe or --set.") from error


def load_recipe(name_or_path: str, changes: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe or a file, then apply changes written as `table.key=value`."""
    values = _read(_locate(name_or_path, Path()), extended_by=())
    for change in changes:
        values = _merge(values, _parse_change(change))
    return Recipe(name_or_path, values)


def _locate(name_or_path: str, beside: Path) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED_RECIPES.glob("*.toml"))}
    path = shipped.get(name_or_path, beside / name_or_path)
    if not path.is_file():
        raise RecipeError(f"There is no recipe {path}. Give a TOML file or one of: {', '.join(shipped)}.")
    return path.resolve()


def _read(path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if path in extended_by:
        raise RecipeError(f"Recipe {path} extends itself. Remove one `extends` from the circle.")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise RecipeError(f"Recipe {path} cannot be read: {error}. Save it as TOML in UTF-8.") from error
    if "extends" not in values:
        return values
    return _merge(_read(_locate(str(values.pop("extends")), path.parent), (*extended_by, path)), values)


def _parse_change(change: str) -> dict[str, Any]:
    key, separator, text = (part.strip() for part in change.partition("="))
    if not (key and separator):
        raise RecipeError(f"--set {change} is not KEY=VALUE. Write it like loop.epochs=10.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # The shell has taken the quotes off a string.
    for table in reversed(key.split(".")):
        value = {table: value}
    return value


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }
