"""Writing a user's file whole or not at all."""

import os
import tempfile
from pathlib import Path
from typing import IO, Any

from weightd.errors import Invalid


def replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    """A write that breaks off leaves the earlier file as it was."""
    target = Path(path)
    if target.exists() and not target.is_file():
        target.write_bytes(content)
        return
    target = target.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        (partial := Path(folder, "partial")).write_bytes(content)
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)


def as_path(data: Any) -> Any:
    """For the methods in which a `str` names a file."""
    return Path(data) if isinstance(data, str) else data


def require_binary(file: IO[bytes]) -> IO[bytes]:
    if isinstance(file.read(0), str):
        raise Invalid("The file is open for text. Open it with 'rb', or give its path.")
    return file
