"""The base of everything a person writes: prices, scenarios and options."""

import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError

MAX_TOML_BYTES = 16 * 2**20

Seconds = Annotated[float, BeforeValidator(parse_duration)]


class Written(BaseModel):
    """Immutable, and strict about keys so that a typo is an error and not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def validated(cls, values: Mapping[str, Any], where: str) -> Self:
        """Validate `values`, reporting every fault in one `InputError` that starts with `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors())
            raise InputError(f"{where}: {faults}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    unknown_key = fault["type"] == "extra_forbidden"
    cause = "unknown key" if unknown_key else fault["msg"].removeprefix("Value error, ")
    return f"{key}: {cause}" if key else cause


def read_toml(path: str | Path) -> dict[str, Any]:
    """A TOML file's content, with its fractions as exact decimals."""
    try:
        if Path(path).stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TOML_BYTES >> 20} MiB")
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"), parse_float=Decimal)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
