"""A network that goes on learning row by row."""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np
from marshmallow import Schema, fields

from weightd.core.network import LearnBatch, Network, Update
from weightd.core.online.taught import TaughtAnswers
from weightd.core.state import State, pack, unpack
from weightd.schema import described

# Where an update's effects hold its taught answers, beside the kind's own fields.
_LOOKUP = "lookup"


class TaughtResult(Schema):
    taught = fields.Boolean(**described("Whether the answer is the one taught for this input."))


@dataclass(kw_only=True, eq=False)
class OnlineNetwork(Network):
    taught: TaughtAnswers = field(default_factory=TaughtAnswers)

    def plan(self, lesson: LearnBatch) -> Update:
        with lesson.buffer.embeddings.in_use():
            update, answers = self._plan(lesson), TaughtAnswers()
        if len(replaced := lesson.buffer.no_longer_taught(lesson.overruled)):
            answers.extend(TaughtAnswers.withdrawing(lesson.buffer.rows(replaced)))
        counting = np.zeros(len(lesson.data), np.bool_)
        counting[lesson.counting] = True
        answers.extend(TaughtAnswers.of(lesson.data, counting, self.labels))
        lookup, own = pack(answers, f"{_LOOKUP}."), update.effects
        effects = State(own.meta | {_LOOKUP: lookup.meta}, own.arrays | lookup.arrays)
        return Update(effects, update.metrics)

    def apply(self, effects: State) -> None:
        self._apply(effects)
        if lookup := effects.meta.get(_LOOKUP):
            self.taught.extend(unpack(TaughtAnswers, State(lookup, effects.arrays), f"{_LOOKUP}."))

    @abstractmethod
    def _plan(self, lesson: LearnBatch) -> Update:
        """The kind's own part of `plan`."""

    @abstractmethod
    def _apply(self, effects: State) -> None:
        """The kind's own part of `apply`."""
