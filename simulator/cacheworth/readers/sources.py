"""From what the user typed to the files it names."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped

SAMPLE_PREFIX = "sample:"
_OPENING_BYTES = 16 * 2**10
"""Opening a file takes as long as reading this much."""
_EXPANSION = {"gz": 6, "parquet": 0, "csv": 0}
_PASSED_OVER_FOLDERS = frozenset({".git", ".venv", "node_modules", "__pycache__"})


class Source(NamedTuple):
    path: str
    name: str
    """What ledgers and messages call it."""
    size: int
    named: bool
    """Asked for by name, and not just found in a folder or by a pattern."""

    @property
    def work(self) -> int:
        """About how many bytes of JSON are as long to scan. Tables have a reader of their own."""
        ending = self.path.rpartition(".")[2].lower()
        return _OPENING_BYTES + self.size * _EXPANSION.get(ending, 1)


def find_sources(paths: Iterable[str]) -> tuple[list[Source], list[Skipped]]:
    """Each file once, however many paths lead to it, and what was passed over."""
    finder = _Finder()
    for path in paths:
        finder.add(path)
    return list(finder.sources.values()), list(dict.fromkeys(finder.skipped))


def samples() -> dict[str, Path]:
    """The bundled traces by name."""
    found = sorted(Path(str(files("cacheworth_data"))).rglob("*.*"))
    traces = (path for path in found if path.suffix in {".json", ".jsonl", ".gz", ".csv"})
    return {path.name.partition(".")[0]: path for path in traces}


class _Finder:
    def __init__(self) -> None:
        self.sources: dict[object, Source] = {}
        self.skipped: list[Skipped] = []

    def add(self, typed: str) -> None:
        if typed.startswith(SAMPLE_PREFIX):
            self._add_file(_sample(typed.removeprefix(SAMPLE_PREFIX)), typed, named=True)
            return
        path = os.path.expanduser(typed)  # noqa: PTH111 (Path raises for an unknown user)
        named = os.path.lexists(path)
        matches = [path] if named else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
        if not matches:
            cause = "no file matches" if glob.has_magic(path) else "no such file or folder"
            raise InputError(f"{typed}: {cause}")
        for match in matches:
            if Path(match).is_dir():
                for file in self._walk(match):
                    self._add_file(file, file, named=False)
            else:
                self._add_file(match, match, named=named)

    def _walk(self, folder: str) -> Iterator[str]:
        def unreadable(error: OSError) -> None:
            self.skipped.append(Skipped(error.filename, None, str(error.strerror)))

        for parent, folders, names in os.walk(folder, onerror=unreadable):
            prefix = parent.rstrip(os.sep) + os.sep
            yield from (prefix + name for name in sorted(names))
            for name in sorted(folders):
                folders.remove(name)
                if name in _PASSED_OVER_FOLDERS:
                    self._pass_over(prefix + name, "not a folder of logs")
                elif Path(prefix + name).is_symlink():
                    self._pass_over(prefix + name, "a link to a folder; name it to read it")
                else:
                    folders.append(name)

    def _add_file(self, path: str, name: str, *, named: bool) -> None:
        name = name.encode(errors="backslashreplace").decode()  # A path need not be text.
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each of 50,000 files is slow)
        except OSError as error:
            if named:
                raise InputError(f"{name}: {error.strerror}") from None
            self.skipped.append(Skipped(name, None, str(error.strerror)))
            return
        if not named and not stat.S_ISREG(status.st_mode):
            self._pass_over(name, "not a regular file")
            return
        identity = (status.st_dev, status.st_ino or os.path.realpath(path))
        if named or identity not in self.sources:
            self.sources[identity] = Source(path, name, status.st_size, named)

    def _pass_over(self, name: str, reason: str) -> None:
        self.skipped.append(Skipped(name, None, reason, damaged=False))


def _sample(name: str) -> str:
    bundled = samples()
    if name not in bundled:
        raise InputError(f"no sample is named {name!r}; there are: {', '.join(bundled) or 'none'}")
    return str(bundled[name])
