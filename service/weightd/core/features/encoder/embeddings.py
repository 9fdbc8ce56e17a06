"""The vectors of a model's rows, which runs and lessons look up instead of encoding them again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b

import numpy as np

from weightd.core.arrays import Floats, Floats2D, Hashes

#: Gives stored keys and their vectors, for an encoder's fingerprint.
Fetch = Callable[[str], Iterable[tuple[Hashes, Floats2D]]]
_BYTES_AROUND_A_VECTOR = 200


class Embeddings:
    def __init__(self, fetch: Fetch = lambda fingerprint: ()) -> None:
        self._fetch = fetch
        #: By an encoder's fingerprint, and then by a text's key.
        self.vectors: dict[str, dict[int, Floats]] = {}

    @property
    def nbytes(self) -> int:
        kept = filter(None, list(self.vectors.values()))
        return sum(len(it) * (it[next(iter(it))].nbytes + _BYTES_AROUND_A_VECTOR) for it in kept)

    def of(self, fingerprint: str) -> dict[int, Floats]:
        if fingerprint not in self.vectors:
            self.add(fingerprint, self._fetch(fingerprint))
        return self.vectors[fingerprint]

    def add(self, fingerprint: str, blocks: Iterable[tuple[Hashes, Floats2D]]) -> None:
        known = self.vectors.setdefault(fingerprint, {})
        for keys, vectors in blocks:
            known.update(zip(keys.tolist(), vectors, strict=True))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this block, encoders on this thread look here first, and add what they encode."""
        token = IN_USE.set(self)
        try:
            yield
        finally:
            IN_USE.reset(token)


IN_USE: ContextVar[Embeddings | None] = ContextVar("embeddings", default=None)


def joined(texts: list[list[str]]) -> list[str]:
    """A row's text columns are read as one text."""
    return ["\n".join(row).strip() for row in zip(*texts, strict=True)]


def keys_of(rows: list[str]) -> Hashes:
    digests = (blake2b(row.encode(errors="surrogatepass"), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
