"""Settings as frozen dataclasses. One line gives a setting its type, default, rules and docs."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import cache
from types import NoneType
from typing import Any, ClassVar, Self, dataclass_transform, get_args

import marshmallow

from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import Json, load, number

Declaration = marshmallow.fields.Field[Any]
#: The options that `evaluate` takes too.
DECIDING = ("min_probability", "thresholds", "novelty_rate")


def setting(declaration: Declaration, absent: object = None) -> Any:
    """A field of `Settings`. Its default is the declaration's, or `absent` if that has none."""
    default = declaration.load_default
    default = absent if default is marshmallow.missing else default
    return field(default=default, metadata={"declaration": declaration})


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every subclass is a frozen, keyword-only dataclass, whose fields come from `setting`.

    `load` checks values from outside; the constructor and `replace` trust their caller. A bare
    annotation either asks subclasses to declare that setting, or narrows an inherited one, as
    when `int | None` becomes `int` once the value is chosen from the data.

    >>> from weightd.schema import whole
    >>> class Example(Settings):
    ...     epochs: int | None = setting(whole(None, "Passes over the data.", low=1))
    >>> Example.load({"epochs": "3"})
    Example(epochs=3)
    """

    #: What error messages call one of these settings.
    noun: ClassVar[str] = "setting"
    #: Derived from the fields. It validates them, and describes them in the API's documents.
    schema: ClassVar[type[marshmallow.Schema]]
    _declarations: ClassVar[dict[str, Declaration]] = {}
    _never_none: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        declarations: dict[str, Declaration] = {}
        for base in reversed(cls.__bases__):
            declarations |= base._declarations if issubclass(base, Settings) else {}
        for name, value in vars(cls).items():
            if isinstance(value, Field):
                declarations[name] = value.metadata["declaration"]
        dataclass(frozen=True, kw_only=True)(cls)
        cls._declarations = declarations
        cls._never_none = tuple(it.name for it in fields(cls) if NoneType not in get_args(it.type))
        cls.schema = marshmallow.Schema.from_dict(declarations, name=cls.__name__)

    def __post_init__(self) -> None:
        for name in self._never_none:
            if vars(self)[name] is None:
                raise Invalid(f"The {self.noun} {name!r} needs a value.")

    @classmethod
    def load(cls, given: Json) -> Self:
        """From JSON that is not checked yet. What it leaves out gets its default."""
        settings = cls(**load(_instance(cls.schema), given, cls.noun))
        settings.check_together()
        return settings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The same values in this class, which may refuse None where theirs allows it."""
        return cls(**Settings.to_json(settings))

    @classmethod
    @cache
    def defaults(cls) -> Self:
        """One shared instance, so that a call without options builds nothing."""
        return cls()

    def check_together(self) -> None:
        """Refuse values that are valid one by one but contradict each other."""

    def to_json(self) -> Json:
        """As documents show them and as they are stored."""
        return {name: vars(self)[name] for name in self._declarations}


@cache
def _instance(schema: type[marshmallow.Schema]) -> marshmallow.Schema:
    return schema()


class KindOptions(Settings):
    """The base of every kind's options for `predict` and `winner`."""

    noun = "option"

    novelty_rate: float | None = setting(
        number(
            None,
            "Move the threshold for `novel`, so that this share of ordinary rows passes it.",
            high=0.5,
        )
    )

    def deciding(self) -> Self:
        """With only the options that change an answer, and not those that add to a result."""
        return type(self)(**{k: v for k, v in vars(self).items() if k in DECIDING})

    def result_size(self, units: int) -> int:
        """Roughly how many values these options add to a result of a network of so many units."""
        return 0


class KindParams(Settings):
    """The base of every kind's parameters. Each kind declares these two in its own words."""

    noun = "parameter"

    epochs: int | None
    seed: int

    def check_limits(self, limits: Limits) -> None:
        limits.require("max_epochs", self.epochs or 0, "The parameter 'epochs'")

    def relabelled(self, rename: Callable[[str], str | None]) -> Self:
        """With the labels that they name renamed, or left out where `rename` gives None."""
        return self


class HoldoutParams(KindParams):
    """The parameters of a kind that holds rows out to measure itself."""

    #: The share of rows to hold out. None leaves it to the data, and 0 holds out none.
    validation: float | None
