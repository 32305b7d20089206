"""The generated price files, read one model at a time."""

import re
import tomllib
from datetime import date
from decimal import Decimal
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Final

from cacheworth.catalog.names import undated
from cacheworth.model.errors import InputError

BUNDLED: Final = Path(str(files("cacheworth_pricing")))
HOSTS: Final = "hosts"
"""The file of third-party hosts, whose ids are `host/model`."""

_HEADER = re.compile(r'^\[models\."(.+)"\]\n(?:aliases = \[(.*)\]$)?', re.MULTILINE)


class ProviderFile:
    """Parsing a whole file would take longer than most commands, so only the wanted table is.

    That rests on the importer's layout: a header line for each model, its aliases on the next,
    and a blank line after its last key.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _text(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8") + "\n\n"
        except (OSError, UnicodeDecodeError):
            raise InputError(f"{self.path}: missing, or not written by `prices import`") from None

    @cached_property
    def ids(self) -> dict[str, str]:
        """The id that each listed name stands for."""
        ids = {}
        for model, aliases in _HEADER.findall(self._text):
            ids.update(dict.fromkeys([model, *aliases.split('"')[1::2]], model))
        return ids

    @cached_property
    def checked(self) -> date:
        checked: date = self._block(0)["checked"]
        return checked

    def find(self, name: str) -> str | None:
        return self.ids.get(name) or self.ids.get(undated(name))

    def entry(self, model: str) -> dict[str, Any]:
        entry: dict[str, Any] = self._block(self._text.index(f'[models."{model}"]\n'))["models"]
        return dict(entry[model])

    def _block(self, start: int) -> dict[str, Any]:
        try:
            block = self._text[start : self._text.index("\n\n", start)]
            return tomllib.loads(block, parse_float=Decimal)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.path}: not valid TOML: {error}") from None


class Table(dict[str, ProviderFile]):
    """A folder of generated files, by provider."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def __missing__(self, provider: str) -> ProviderFile:
        return self.setdefault(provider, ProviderFile(self.folder / f"{provider}.toml"))
