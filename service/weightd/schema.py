"""Declaring settings as data. One declaration validates, words the errors and feeds the docs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from weightd.errors import Invalid, quoted, suggestion

Json = dict[str, Any]

#: A model's name.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"


class Whole(fields.Integer):
    """Takes 2 and, from a query string, "2", but does not round 2.7."""

    def _validated(self, value: Any) -> int:
        if isinstance(value, float) and not value.is_integer():
            raise self.make_error("invalid", input=value)
        return super()._validated(value)


def whole(default: int | None, about: str, low: int = 0, high: int = 2**31 - 1) -> Whole:
    """An integer setting. A default of None leaves the choice to the code that reads it."""
    bounds = validate.Range(low, high)
    return Whole(load_default=default, validate=bounds, metadata={"description": about})


def number(
    default: float | None, about: str, low: float = 0, high: float = 1e9, *, above: bool = False
) -> fields.Float:
    """A finite number from `low` (or `above` it) to `high`."""
    bounds = validate.Range(low, high, min_inclusive=not above)
    return fields.Float(load_default=default, validate=bounds, metadata={"description": about})


def choice(default: str | None, about: str, *choices: str) -> fields.String:
    allowed = validate.OneOf(choices)
    return fields.String(load_default=default, validate=allowed, metadata={"description": about})


def one_of(about: str, *choices: str) -> fields.String:
    """A choice that stays absent unless it is given."""
    return fields.String(validate=validate.OneOf(choices), metadata={"description": about})


def flag(default: bool | None, about: str) -> fields.Boolean:
    return fields.Boolean(load_default=default, metadata={"description": about})


def revealing(about: str) -> fields.Boolean:
    """An option whose results hold values of stored rows, and which so needs the scope `read`."""
    metadata = {"description": f"{about} Needs the scope `read`.", "x-scope": "read"}
    return fields.Boolean(load_default=False, metadata=metadata)


def described(about: str, **options: Any) -> Json:
    """Keyword arguments for any other marshmallow field."""
    return {"metadata": {"description": about}, **options}


def merged(*schemas: type[Schema]) -> type[Schema]:
    """One schema with the fields of all."""
    return Schema.from_dict(
        {n: f for schema in schemas for n, f in schema._declared_fields.items()}
    )


def load(
    schema: Schema, given: Any, noun: str, *, defaults: bool = True, also: Iterable[str] = ()
) -> Json:
    """`given`, checked and typed. `noun` says what its keys are to the user.

    `also` has other names that a mistyped key may have meant.
    """
    try:
        loaded: Json = schema.load(given, partial=not defaults)
    except ValidationError as error:
        raise refusal(schema, given, error, noun, also) from None
    return loaded


def refusal(
    schema: Schema, given: Any, error: ValidationError, noun: str, also: Iterable[str] = ()
) -> Invalid:
    """Marshmallow's findings as sentences that name the key, the value and the rule."""
    known = [field.data_key or name for name, field in schema.fields.items()]
    sentences = []
    for key, messages in list(error.messages_dict.items())[:5]:
        rule = next(_rules(messages))
        if key == "_schema":
            sentences.append(rule if isinstance(given, Mapping) else "Send a JSON object.")
        elif key not in known:
            sentences.append(f"Unknown {noun} {quoted(key)}. {suggestion(key, [*known, *also])}")
        elif key not in given:
            sentences.append(f"The {noun} {key!r} is required.")
        else:
            sentences.append(f"The {noun} {key!r} cannot be {quoted(given[key])}. {rule}")
    return Invalid(" ".join(sentences))


def _rules(messages: Any) -> Iterator[str]:
    if isinstance(messages, Mapping):
        for place, inner in messages.items():
            at = "" if place == "_schema" else f"At {quoted(place)}: "
            yield from (at + rule for rule in _rules(inner))
    else:
        yield from messages
