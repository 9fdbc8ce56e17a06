"""The export file: an .npz archive of named arrays, one of which holds JSON."""

import io
import zipfile
import zlib

import numpy as np
import orjson

from weightd.core.state import FORMAT, State
from weightd.errors import Invalid, Unreadable, quoted
from weightd.formats.binary import array_of
from weightd.limits import Limits
from weightd.memory import reserve

_MANIFEST = "manifest"
_MOST_ARRAYS = 100_000


def write_export(state: State) -> bytes:
    manifest = orjson.dumps({"format": FORMAT, **state.meta}, option=orjson.OPT_SERIALIZE_NUMPY)
    file = io.BytesIO()
    arrays = {_MANIFEST: np.frombuffer(manifest, np.uint8), **state.arrays}
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def read_export(content: bytes, limits: Limits) -> State:
    """The manifest and the other arrays. The archive's checksums catch damage."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()[:_MOST_ARRAYS]
            unpacked = sum(member.file_size for member in members)
            limits.require("max_body_bytes", unpacked, "The file's size in bytes, once unpacked,")
            reserve(unpacked)
            arrays = {
                member.filename.removesuffix(".npy"): array_of(
                    archive.open(member).read(member.file_size)
                )
                for member in members
            }
        manifest = orjson.loads(arrays.pop(_MANIFEST).tobytes())
        found = manifest["format"]
    except KeyError, TypeError:
        raise Unreadable(
            "The file is no weightd export: it has no manifest with a format."
        ) from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError) as error:
        raise Unreadable(f"The file is damaged, or is no weightd export: {error}.") from None
    if type(found) is not int or not 1 <= found <= FORMAT:
        raise Invalid(
            f"The file has format {quoted(found)}, and this weightd reads formats up to {FORMAT}. "
            "A file from a newer release needs that release."
        )
    return State(manifest, arrays)
