"""Writing a file or folder so that it is either whole or untouched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cacheworth.model.errors import InputError

_DRAFT = ".cacheworth-{}.tmp"


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """A folder that becomes `path`, which must be new, only if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if target.exists():
        raise InputError(f"{path}: already exists; name a new folder")
    draft = _draft_of(target)
    try:
        draft.mkdir()
        yield draft
        for abandoned in draft.glob(_DRAFT.format("*")):  # Left by a writer that was killed.
            abandoned.unlink()
        draft.rename(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_of(target: Path) -> Path:
    return target.with_name(_DRAFT.format(os.urandom(6).hex()))


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot be written: not a regular file")
    draft = _draft_of(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
