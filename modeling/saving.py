"""Replace a folder's files all together or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WRITING, _WRITTEN = ".save-writing", ".save-written"


@contextmanager
def all_or_nothing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files replace their namesakes in `folder` on success.

    One rename commits the save. Before it the old files are untouched; after it the new ones are
    whole on the disk, and `finish_save` completes the move if this process does not live to.
    """
    finish_save(folder)
    scratch = folder / _WRITING
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for path in scratch.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.rename(folder / _WRITTEN)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    finish_save(folder)


def finish_save(folder: Path) -> bool:
    """Move a committed save into place. Returns whether there was one."""
    written = folder / _WRITTEN
    if not written.is_dir():
        return False
    for path in list(written.iterdir()):
        path.replace(folder / path.name)
    written.rmdir()
    return True
