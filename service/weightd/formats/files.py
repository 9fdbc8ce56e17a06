"""Writing a user's file whole or not at all."""

import os
import tempfile
from pathlib import Path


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
