"""What routes accept, besides data and its options."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from service.actions.answers import FormatOption, VersionOption
from service.core.kinds import KINDS
from service.schema import Whole, choice, described, whole
from service.times import parse_time

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
LARGEST_ID = 2**31 - 1
SCALAR = {"type": ["string", "number", "boolean", "null"]}


def model_name(**options: Any) -> fields.String:
    rule = "up to 100 letters, digits, dots, dashes and underscores, first a letter or a digit"
    rules = [
        validate.Regexp(rf"^{NAME_PATTERN}$", error=f"Use {rule}."),
        validate.ContainsNoneOf("\n", error=f"Use {rule}."),
        validate.NoneOf(["import"], error="That name is a route."),
    ]
    return fields.String(**described(f"A name of {rule}.", validate=rules, **options))


def _is_scalar(value: Any) -> None:
    if isinstance(value, list | dict):
        raise ValidationError("Must be a string, a number or a boolean.")


class Time(fields.String):
    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return parse_time(super()._deserialize(value, *args, **kwargs))
        except (ValueError, OverflowError):
            raise ValidationError("Give ISO 8601 or milliseconds since 1970.") from None


class Ids(fields.List[int]):
    """Repeated, or between commas."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        parts = value.split(",") if isinstance(value, str) else value
        return super()._deserialize(parts, *args, **kwargs)


class Matrix(fields.Raw):
    """Rows of numbers. The cells are checked by numpy, not one by one."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(value, list) or not value:
            raise ValidationError("Give a list of rows.")
        return value


class NoOptions(Schema):
    pass


class NewModel(Schema):
    name = model_name(required=True)
    kind = fields.String(required=True, metadata={"enum": list(KINDS)})
    params = fields.Dict(**described("The kind's parameters; see /v1/kinds.", load_default=dict))
    input = fields.Dict(**described("How data becomes a matrix.", load_default=dict))


class ModelChanges(Schema):
    params = fields.Dict(**described("Merged key by key; null restores a default."))
    input = fields.Dict(**described("Merged key by key."))
    active_version = Whole(
        **described("The version that answers.", validate=validate.Range(1, LARGEST_ID))
    )


class NewWeights(Schema):
    features = fields.List(fields.String(), **described("Column names, or words and phrases."))
    weights = Matrix(
        required=True,
        metadata={"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
    )
    labels = fields.List(
        fields.Raw(validate=_is_scalar, metadata={"type": SCALAR["type"][:3]}), allow_none=True
    )
    bias = fields.List(fields.Float(), allow_none=True)


class PageOptions(Schema):
    limit = whole(100, "The most entries to return.", low=1, high=10_000)
    offset = whole(0, "How many entries to skip.")


class UnitsOptions(VersionOption, PageOptions):
    limit = whole(10_000, "The most units to return.", low=1, high=10_000)
    terms = whole(10, "Top terms for each unit.", high=1000)


class WeightsOptions(VersionOption):
    format = choice("json", "`npz` holds the whole matrix, whatever its size.", "json", "npz")
    offset = whole(0, "The first feature.")
    limit = whole(None, "The most features. As many as fit a reply if absent.", low=1)
    unit_offset = whole(0, "The first unit.")
    unit_limit = whole(None, "The most units.", low=1)


class HistoryOptions(FormatOption):
    run = Ids(
        Whole(validate=validate.Range(1, LARGEST_ID)),
        **described("Only these runs.", load_default=list, validate=validate.Length(max=100)),
    )
    source = choice(None, "Only points of runs, or of `learn` calls.", "run", "update")
    start = Time(**described("ISO 8601 or epoch milliseconds.", data_key="from", load_default=None))
    end = Time(**described("ISO 8601 or epoch milliseconds.", data_key="to", load_default=None))
    max_points = whole(None, "Sample down to this many, keeping ends and extremes.", low=2)
