"""A plain account of a model: which rows count, what each version learned, and which is live."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Recipe(NamedTuple):
    #: The ids of the uploaded rows.
    uploaded: tuple = ()
    #: Each relabelling, with the first id that it does not apply to.
    relabels: tuple = ()


@dataclass
class Version:
    recipe: Recipe
    #: The ids of the taught rows that its run trained on.
    trained: set
    #: By update number, the ids of a lesson.
    journal: dict = field(default_factory=dict)


class Oracle:
    """Ids rise in the order in which rows are sent."""

    def __init__(self):
        self.labels, self.lessons, self.gone = {}, [], set()
        self.recipe, self.versions, self.active = Recipe(), {}, None

    def label(self, id, recipe):
        label = self.labels[id]
        for renamed, end in recipe.relabels:
            label = renamed.get(label, label) if id < end else label
        return label

    def counting(self, ids, recipe):
        return {id for id in ids if id not in self.gone and self.label(id, recipe) is not None}

    def examples(self):
        ids = self.counting([*self.recipe.uploaded, *self.taught()], self.recipe)
        return {id: self.label(id, self.recipe) for id in ids}

    def taught(self):
        return {id for lesson in self.lessons for id in lesson} - self.gone

    def learned(self, number):
        """The ids of the taught rows that a version answers as taught, once it has caught up."""
        version = self.versions[number]
        return version.trained | self.counting(self.taught(), version.recipe)

    def add_version(self, number, recipe, updates=0):
        """Its last `updates` lessons came too late for the run."""
        lessons = [lesson for lesson in self.lessons if set(lesson) - self.gone]
        trained = [id for lesson in lessons[: len(lessons) - updates] for id in lesson]
        self.versions[number] = Version(recipe, self.counting(trained, recipe))
        self.catch_up(number)

    def catch_up(self, number):
        version = self.versions[number]
        journal = {n: lesson for n, lesson in version.journal.items() if set(lesson) - self.gone}
        known = version.trained | {id for lesson in journal.values() for id in lesson}
        for lesson in self.lessons:
            if self.counting(lesson, version.recipe) - known:
                journal[max(journal, default=0) + 1] = lesson
        version.journal = journal

    def activate(self, number):
        self.active, self.recipe = number, self.versions[number].recipe
        self.catch_up(number)

    def trained_on(self, id):
        return [
            n
            for n, v in self.versions.items()
            if id in v.trained or self.counting({id} & {*v.recipe.uploaded}, v.recipe)
        ]
