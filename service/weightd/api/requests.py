"""What routes accept, besides data and its options."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, pre_load, validate, validates_schema

from weightd.actions.learning.catch_up import UpdatesOption
from weightd.actions.serving.answers import VersionOption
from weightd.core.kinds import KINDS
from weightd.formats.options import Names
from weightd.schema import NAME_PATTERN, Json, Whole, choice, described, flag, number, one_of, whole
from weightd.times import parse_time

LARGEST_ID = 2**31 - 1
RUN_STATES = ["queued", "running", "succeeded", "failed", "cancelled"]
_LONGEST_DESCRIPTION = 10_000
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
    if isinstance(value, float) and abs(value) >= 2**53:
        raise ValidationError("This number has lost digits. Send it as text, in quotes.")


class Time(fields.String):
    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return parse_time(super()._deserialize(value, *args, **kwargs))
        except ValueError, OverflowError:
            raise ValidationError("Give ISO 8601 or milliseconds since 1970.") from None


class Several(fields.List[Any]):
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


def _scalar() -> fields.Raw:
    return fields.Raw(validate=_is_scalar, metadata={"type": SCALAR["type"][:3]})


def _gate(**options: Any) -> fields.Dict:
    about = "`min`, `max`, `labels`, `keep_labels` and `no_worse`: what a run must achieve."
    return fields.Dict(**described(about, allow_none=True, **options))


def _description(**options: Any) -> fields.String:
    rule = validate.Length(max=_LONGEST_DESCRIPTION)
    return fields.String(**described("What the model is for.", validate=rule, **options))


def _updates() -> fields.String:
    return one_of("As in the query string.", "keep", "drop")


def drops_updates(options: Json, body: Json) -> bool:
    return bool((options | body)["updates"] == "drop")


class Capture(Schema):
    error_messages = {"type": 'Give an object such as {"max_rows": 5000}, or null.'}  # noqa: RUF012

    max_rows = Whole(
        **described(
            "The most inputs to keep. The oldest go first.",
            required=True,
            validate=validate.Range(1, 100_000),
        )
    )


def _capture(**options: Any) -> fields.Nested:
    about = "Keep unsure, novel and a few random inputs of `predict` in the pool; null for none."
    return fields.Nested(Capture, **described(about, allow_none=True, **options))


class NoOptions(Schema):
    pass


class NewModel(Schema):
    name = model_name(required=True)
    description = _description(load_default="")
    kind = fields.String(required=True, metadata={"enum": list(KINDS)})
    params = fields.Dict(**described("The kind's parameters; see /v1/kinds.", load_default=dict))
    input = fields.Dict(**described("How data becomes a matrix.", load_default=dict))
    gate = _gate(load_default=None)
    capture = _capture(load_default=None)
    defaults = fields.Dict(**described("Options of `predict`, for every call.", load_default=dict))


class ModelChanges(Schema):
    name = model_name()
    description = _description()
    params = fields.Dict(**described("Merged key by key; null restores a default."))
    input = fields.Dict(**described("Merged key by key."))
    gate = _gate()
    capture = _capture()
    defaults = fields.Dict(
        **described("Merged key by key; null removes one, or all.", allow_none=True)
    )
    updates = _updates()
    active_version = Whole(
        **described("The version that answers.", validate=validate.Range(1, LARGEST_ID))
    )


class NewWeights(Schema):
    features = fields.List(fields.String(), **described("Column names, or words and phrases."))
    weights = Matrix(
        required=True,
        metadata={"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
    )
    labels = fields.List(_scalar(), allow_none=True)
    bias = fields.List(fields.Float(), allow_none=True)
    updates = _updates()

    @pre_load
    def without_envelope(self, body: Any, **options: Any) -> Any:
        """What `GET` gave can be edited and sent back."""
        if not isinstance(body, dict) or "shape" not in body:
            return body
        if body.get("offset") or body.get("next_offset"):
            raise ValidationError("This is one slice of the weights. Send them all.")
        read_only = ("model", "version", "updates", "shape", "offset", "next_offset")
        return {key: value for key, value in body.items() if key not in read_only}


class PageOptions(Schema):
    limit = whole(100, "The most entries to return.", low=1, high=10_000)
    offset = whole(0, "How many entries to skip.")


class RunsOptions(PageOptions):
    model = Several(
        model_name(), **described("Only runs of these models.", validate=validate.Length(max=100))
    )
    state = Several(
        fields.String(validate=validate.OneOf(RUN_STATES)),
        **described("Only runs in these states.", load_default=list),
    )


class UnitsOptions(VersionOption, PageOptions):
    limit = whole(10_000, "The most units to return.", low=1, high=10_000)
    terms = whole(10, "Top terms for each unit.", high=1000)
    columns = whole(None, "Keep of prototypes only so many columns, those that differ most.")
    column = Names("Keep of prototypes only this column, besides `columns`. May be repeated.")


class ClustersOptions(VersionOption, PageOptions):
    terms = whole(10, "Top terms, and columns of the profile, for each cluster.", high=1000)


class LandscapeOptions(VersionOption):
    size = whole(31, "Points along each side of the grid.", low=2, high=61)


class WeightsOptions(VersionOption):
    format = choice("json", "`npz` holds far larger matrices.", "json", "npz")
    offset = whole(0, "The first feature.")
    limit = whole(None, "The most features. As many as fit a reply if absent.", low=1)
    unit_offset = whole(0, "The first unit.")
    unit_limit = whole(None, "The most units.", low=1)


class HistoryOptions(Schema):
    format = choice("json", "The reply's format.", "json", "csv")
    run = Several(
        Whole(validate=validate.Range(1, LARGEST_ID)),
        **described("Only these runs.", load_default=list, validate=validate.Length(max=100)),
    )
    source = choice(
        None,
        "Only points of runs, of `learn` calls, or else of traffic.",
        "run",
        "update",
        "traffic",
    )
    start = Time(**described("ISO 8601 or epoch milliseconds.", data_key="from", load_default=None))
    end = Time(**described("ISO 8601 or epoch milliseconds.", data_key="to", load_default=None))
    after = whole(0, "Only points that are newer than this `cursor` of a reply.", high=2**63 - 1)
    max_points = whole(None, "Sample down to this many, keeping ends and extremes.", low=2)


class RowPageOptions(Schema):
    format = choice("json", "The reply's format.", "json", "jsonl", "csv")
    limit = whole(None, "The most rows. If absent, 100 as JSON and all as a file.", low=1)
    offset = whole(0, "How many rows to skip.")


class ExamplesOptions(RowPageOptions):
    source = choice(
        None,
        "Only the training set, the taught rows, the test set, or the pool.",
        *("train", "learn", "test", "pool"),
    )
    id = Names("Only rows with this id. May be repeated.")
    label = Names("Only rows with this label. May be repeated.")
    contains = fields.String(
        **described("Only rows with this in a text or a category, in any case.")
    )
    unit = whole(None, "Only rows that this unit of the active version wins.")
    cluster = whole(None, "Only rows in this cluster of the active version.")
    topic = whole(None, "Only rows in this one of the latest `topics`. It implies the pool.")
    number = Several(
        Whole(validate=validate.Range(0, 2**53)), **described("Only rows with this `_number`.")
    )
    novel = flag(None, "Only rows that the active version finds novel, or does not.")
    guess = Names("Only rows to which the latest `validation` gave this label. May be repeated.")
    mistakes = flag(False, "Only rows that the latest `validation` got wrong.")
    token = fields.String(
        **described(
            "Refuse unless `topics` or `validation` still has this `token`.",
            validate=validate.Regexp(r"[0-9a-f]{1,64}\Z"),
        )
    )
    sample = whole(None, "Draw so many of the rows at random.", low=1)
    seed = whole(None, "The same seed draws the same sample.")


class ResultsOptions(Schema):
    sample = whole(2000, "How many random rows to add to the most novel ones.", high=10_000)


class _Waiting(Schema):
    wait = number(60, "Seconds to wait for a run that the call needs.", high=86_400)


class ActivationOptions(UpdatesOption, _Waiting):
    pass


class UndoOptions(_Waiting):
    to = whole(None, "Take back every update after this one.")
    update = whole(None, "Take back this update alone. Without either, the last goes.", low=1)
    version = whole(None, "Refuse unless this version is still the active one.", low=1)

    @validates_schema
    def _one_way(self, options: Json, **_: Any) -> None:
        if options["to"] is not None and options["update"] is not None:
            raise ValidationError("Give `to` or `update`, not both.")


class RelabelOptions(_Waiting):
    labels = fields.Dict(
        fields.String(),
        fields.Raw(validate=_is_scalar, allow_none=True),
        **described(
            "Each old label's new one, or null to retire it.",
            required=True,
            validate=validate.Length(min=1),
        ),
    )


class ForgetOptions(_Waiting):
    ids = Several(_scalar(), **described("The ids of the rows to erase.", load_default=list))
    numbers = Several(
        Whole(validate=validate.Range(0, 2**53)),
        **described("The `_number` of each row to erase.", load_default=list),
    )
    dry_run = flag(False, "Say what would be erased, and change nothing.")

    @validates_schema
    def _names_rows(self, options: Json, **_: Any) -> None:
        if not options["ids"] and not options["numbers"]:
            raise ValidationError("Give the `ids` or the `numbers` of the rows to erase.")


class AnalysisOptions(_Waiting):
    run = whole(
        None,
        "Take what this run found, as named by a 202, even if rows have changed.",
        low=1,
        high=LARGEST_ID,
    )


class SuggestionsOptions(AnalysisOptions):
    limit = whole(20, "How many rows to suggest.", low=1, high=1000)
    labeller = fields.String(
        **described(
            "Your name. Rows that were suggested to you before, and not labelled, are free again.",
            validate=[validate.Length(1, 100), validate.ContainsNoneOf("\0")],
        )
    )
    format = choice("json", "The reply's format.", "json", "csv")


class TopicsOptions(AnalysisOptions):
    count = whole(None, "How many topics to find. Chosen from the rows if absent.", low=1, high=200)
    novel = flag(False, "Take only the rows that the active version finds novel.")


class SuspectsOptions(AnalysisOptions):
    limit = whole(100, "The most rows to list.", low=1, high=10_000)
    format = choice("json", "The reply's format.", "json", "csv")


class SkipOptions(Schema):
    numbers = Several(
        Whole(validate=validate.Range(0, 2**53)),
        **described(
            "The `_number` of each row.", required=True, validate=validate.Length(1, 10_000)
        ),
    )
    undo = flag(False, "Let the rows be suggested again.")


class CompareOptions(Schema):
    versions = Several(
        Whole(validate=validate.Range(1, LARGEST_ID)),
        **described(
            "Two versions. The difference is the second's less the first's.",
            required=True,
            validate=validate.Length(equal=2),
        ),
    )
    limit = whole(100, "The most differing rows to list.", high=10_000)


class PruneOptions(Schema):
    keep = whole(1, "How many of the newest versions stay. The active one always does.")


class ExportOptions(VersionOption):
    examples = flag(False, "Include the stored rows, which later learning rehearses.")


class ImportOptions(Schema):
    name = model_name(required=True)
