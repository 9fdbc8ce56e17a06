"""Pretrained sentence encoders: texts to dense vectors."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from weightd.core.arrays import Floats, Floats2D
from weightd.core.features.encoder.embeddings import IN_USE, joined, keys_of
from weightd.core.features.encoder.sources import (
    GRAPH,
    WEIGHTS,
    Profile,
    described,
    source_named,
    sources_of,
)
from weightd.core.features.encoder.transformer import Transformer
from weightd.errors import Conflict

#: An embedding's usual length, where a text's terms have length 1.
USUAL_LENGTH = 1.25
_MOST_REMEMBERED = 50_000

log = logging.getLogger(__name__)


class Registry:
    """The encoders that the operator offers, each loaded once in a process."""

    def __init__(self) -> None:
        self._described: dict[str, tuple[str, Profile]] = {}
        self._loaded: dict[tuple[str, str, bool], Transformer] = {}
        self._loading = threading.Lock()
        #: A lesson, or the next fit of a search, asks again for the texts of the call before.
        self.latest: tuple[str, dict[int, Floats]] = "", {}
        self.configure("")

    def configure(self, setting: str) -> None:
        self._sources = sources_of(setting)

    def require(self, name: str) -> str:
        """Its source."""
        return source_named(name, self._sources)

    def described(self, name: str) -> tuple[str, Profile]:
        if (source := self.require(name)) not in self._described:
            with self._fetching(name, source):
                self._described[source] = described(source)
        return self._described[source]

    def transformer(self, name: str, weights: str, int8: bool) -> Transformer:
        if (key := (self._sources.get(name, ""), weights, int8)) not in self._loaded:
            with self._fetching(name, self.require(name)):
                self._loaded[key] = self._loaded.get(key) or Transformer(*key)
        return self._loaded[key]

    @contextmanager
    def _fetching(self, name: str, source: str) -> Iterator[None]:
        try:
            with self._loading:
                yield
        except Exception as error:
            # The libraries share no error class. Their messages hold paths, but no data.
            log.exception("Loading the encoder %r from %s failed: %s", name, source, str(error))
            raise Conflict(
                f"The files of the encoder {name!r} could not be fetched or read. The server's "
                "log says why."
            ) from None


ENCODERS = Registry()


@dataclass(eq=False)
class Encoder:
    """What a version remembers of its encoder."""

    name: str
    #: The SHA-256 of each file.
    digests: dict[str, str]
    width: int
    length: float
    profile: Profile = field(default_factory=Profile)

    @classmethod
    def named(cls, name: str, length: float = USUAL_LENGTH) -> Encoder:
        weights, profile = ENCODERS.described(name)
        transformer = ENCODERS.transformer(name, weights, profile.int8)
        return cls(name, transformer.digests, transformer.width, length, profile)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for encoders that give a text the same direction."""
        made_of = sorted(self.digests.items()), *vars(self.profile).values()
        return hashlib.sha256(repr(made_of).encode()).hexdigest()[:32]

    def transform(self, texts: list[list[str]]) -> Floats2D:
        """A vector for each row, or NaN for a blank one."""
        weights = WEIGHTS if WEIGHTS in self.digests else GRAPH
        transformer = ENCODERS.transformer(self.name, weights, self.profile.int8)
        if (transformer.digests, transformer.width) != (self.digests, self.width):
            raise Conflict(
                f"This version was trained with other files for the encoder {self.name!r} than "
                "the server has now. Restore them (WEIGHTD_ENCODERS), or train again."
            )
        keys = keys_of(rows := joined(texts)).tolist()
        known = in_use.of(self.fingerprint) if (in_use := IN_USE.get()) else {}
        unknown = {key: row for key, row in zip(keys, rows, strict=True) if key not in known}
        fingerprint, latest = ENCODERS.latest
        latest = latest if fingerprint == self.fingerprint else {}
        known |= {key: latest[key] for key in unknown if key in latest}
        if new := {key: row for key, row in unknown.items() if row and key not in latest}:
            known.update(zip(new, transformer.embed(list(new.values()), self.profile), strict=True))
            few = {key: known[key] for key in keys[:_MOST_REMEMBERED] if key in known}
            ENCODERS.latest = self.fingerprint, few
        blank = np.full(self.width, np.nan, np.float32)
        vectors = np.array([known.get(key, blank) for key in keys], np.float32)
        vectors *= self.length
        return vectors.reshape(len(keys), self.width)
