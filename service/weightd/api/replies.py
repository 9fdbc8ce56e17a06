"""The shapes of replies, for the OpenAPI document. Replies are not passed through them."""

from typing import Any

from marshmallow import INCLUDE, Schema, fields

from weightd.api.requests import RUN_STATES, SCALAR
from weightd.core.kinds import KINDS
from weightd.schema import described


class Open(Schema):
    """A reply that can hold more than it declares."""

    class Meta:
        unknown = INCLUDE


def _time(**options: Any) -> fields.String:
    return fields.String(metadata={"format": "date-time"}, **options)


def _labels() -> fields.List[Any]:
    return fields.List(fields.Raw(metadata=SCALAR))


class Problem(Open):
    type = fields.String(required=True)
    title = fields.String(required=True)
    status = fields.Integer(required=True)
    detail = fields.String(**described("The cause and the place.", required=True))


class Status(Open):
    status = fields.String(required=True)


class Model(Open):
    id = fields.Integer(**described("Never reused.", required=True))
    name = fields.String(required=True)
    description = fields.String(required=True)
    kind = fields.String(required=True)
    params = fields.Dict(**described("Those that were given; a version has all in force."))
    input = fields.Dict()
    gate = fields.Dict(allow_none=True)
    defaults = fields.Dict()
    capture = fields.Dict(allow_none=True)
    active_version = fields.Integer(required=True, allow_none=True)
    revision = fields.Integer(**described("Rises with every change.", required=True))
    created = _time()
    changed = _time()


class Run(Open):
    id = fields.Integer(required=True)
    model = fields.String(required=True)
    state = fields.String(required=True, metadata={"enum": RUN_STATES})
    task = fields.String(metadata={"enum": ["train", "activate", "repair", "refit", "analyse"]})
    progress = fields.Float(**described("From 0 to 1.", required=True))
    version = fields.Integer(required=True, allow_none=True)
    warnings = fields.List(fields.String(), required=True)
    error = fields.String(required=True, allow_none=True)
    metrics = fields.Dict(allow_none=True)
    data = fields.Dict(**described("How the data was read: rows, columns, left_out, notes."))
    params = fields.Dict()
    input = fields.Dict()
    append = fields.Boolean(**described("True if its data was added to the training set."))
    trials = fields.List(fields.Dict(), **described("What became of each setting of a `search`."))
    attempt = fields.Integer()
    created = _time()
    started = _time(allow_none=True)
    finished = _time(allow_none=True)


class Version(Open):
    version = fields.Integer(required=True)
    active = fields.Boolean(required=True)
    source = fields.String(**described("What made it."))
    run = fields.Integer(allow_none=True)
    updates = fields.Integer()
    format = fields.Integer()
    params = fields.Dict()
    input = fields.Dict()
    columns = fields.Dict()
    labels = _labels()
    units = fields.Integer()
    features = fields.Integer()
    metrics = fields.Dict()
    created = _time()
    activated = _time(allow_none=True)


class Paged(Open):
    total = fields.Integer(required=True)
    limit = fields.Integer(required=True)
    offset = fields.Integer(required=True)


class Models(Paged):
    models = fields.List(fields.Nested(Model), required=True)


class Runs(Paged):
    runs = fields.List(fields.Nested(Run), required=True)


class Versions(Paged):
    versions = fields.List(fields.Nested(Version), required=True)


class Envelope(Open):
    model = fields.String(required=True)
    version = fields.Integer(required=True)
    updates = fields.Integer(required=True)


class Answers(Envelope):
    results = fields.List(
        fields.Raw(
            metadata={"anyOf": [{"$ref": f"#/components/schemas/{n}-result"} for n in KINDS]}
        ),
        required=True,
    )
    warnings = fields.List(fields.String(), **described("Of rows that were skipped, for instance."))


class Learned(Answers):
    error = fields.Float(**described("On these rows, before.", required=True, allow_none=True))
    learned = fields.Integer(**described("How many rows were learned.", required=True))
    new_labels = fields.List(fields.Raw(), **described("The labels that the model gained."))


class Forgotten(Open):
    model = fields.String(required=True)
    forgotten = fields.Integer(
        **described("How many rows were, or would be, erased.", required=True)
    )
    unknown_ids = _labels()
    unknown_numbers = fields.List(fields.Integer())
    deleted_versions = fields.List(fields.Integer(), **described("Those trained on the rows."))
    repaired_versions = fields.List(fields.Integer(), **described("Those that were taught them."))
    erasure = fields.String(metadata={"enum": ["done", "pending"]})
    examples = fields.List(fields.Dict(), **described("In a dry run, the first 100 rows."))


class Undone(Envelope):
    version = fields.Integer(
        **described("Null if no version is left.", required=True, allow_none=True)
    )
    run = fields.Nested(Run, **described("If later lessons had to be learned again."))


class TestSet(Open):
    model = fields.String(required=True)
    rows = fields.Integer(required=True)
    warnings = fields.List(fields.String(), required=True)


class Pooled(Open):
    model = fields.String(required=True)
    rows = fields.Integer(**described("How many rows were stored.", required=True))
    columns = fields.Dict(**described("The columns in each role.", required=True))
    warnings = fields.List(fields.String(), required=True)


class Suggestions(Open):
    model = fields.String(required=True)
    suggestions = fields.List(
        fields.Dict(), **described("Rows, each with `_guess` and `_why`.", required=True)
    )


class Topics(Open):
    model = fields.String(required=True)
    rows = fields.Integer(**described("How many of the pool's rows were looked at.", required=True))
    total = fields.Integer(**described("How many rows the pool has.", required=True))
    topics = fields.List(
        fields.Dict(), **described("Each with `size`, `terms` and `examples`.", required=True)
    )


class Suspects(Open):
    model = fields.String(required=True)
    total = fields.Integer(required=True)
    suspects = fields.List(
        fields.Dict(), **described("Rows, each with its `_guess`.", required=True)
    )


class Validation(Open):
    model = fields.String(required=True)
    version = fields.Integer(required=True)
    measured_on = fields.String(required=True)
    rows = fields.Integer(required=True)


class StoredResults(Open):
    model = fields.String(required=True)
    total = fields.Integer(**described("How many rows are stored.", required=True))
    novel = fields.Integer(**described("How many of them are novel.", required=True))
    results = fields.List(
        fields.Dict(), **described("Each with its row's `_number` and `_answer`.", required=True)
    )


class Comparison(Open):
    model = fields.String(required=True)
    rows = fields.Integer(
        **described("The test rows that neither version was taught.", required=True)
    )
    versions = fields.List(
        fields.Dict(), **described("Each `version` and its `metrics`.", required=True)
    )
    difference = fields.Dict(
        **described("The `metric`, its `value` and its 95% `interval`.", allow_none=True)
    )
    differing = fields.Integer(**described("How many rows get different answers.", required=True))
    examples = fields.List(
        fields.Dict(), **described("Those rows, with both `_answers`.", required=True)
    )


class Pruned(Open):
    model = fields.String(required=True)
    deleted = fields.List(fields.Integer(), required=True)


class Examples(Paged):
    examples = fields.List(fields.Dict(), required=True)


class Evaluation(Envelope):
    rows = fields.Integer(required=True)
    accuracy = fields.Float(allow_none=True)
    macro_f1 = fields.Float()
    per_label = fields.List(fields.Dict())
    confusion = fields.Dict(**described("`labels`, and a `matrix` of truths × answers."))
    per_target = fields.List(fields.Dict())
    novelty_auc = fields.Float(**described("If rows are marked as faults.", allow_none=True))


class Units(Envelope, Paged):
    units = fields.List(fields.Dict(), required=True)


class Clusters(Envelope, Paged):
    clusters = fields.List(
        fields.Dict(),
        **described(
            "Each with its `size`, `units`, `profile`, `terms` and `examples`.", required=True
        ),
    )


class Weights(Envelope):
    shape = fields.List(fields.Integer(), **described("Units and features of the whole matrix."))
    offset = fields.Integer()
    next_offset = fields.Integer(**described("Null in the last slice.", allow_none=True))
    features = fields.List(fields.String(), required=True)
    weights = fields.List(fields.List(fields.Float(allow_none=True)), required=True)
    labels = _labels()
    bias = fields.List(fields.Float())


class Landscape(Envelope):
    rows = fields.Integer(**described("How many training rows it is measured on."))
    x = fields.List(fields.Float(), required=True)
    y = fields.List(fields.Float(), required=True)
    explained = fields.List(fields.Float(), **described("Each direction's share of the path."))
    error = fields.List(fields.List(fields.Float(allow_none=True)), **described("y × x."))
    loss = fields.List(fields.List(fields.Float(allow_none=True)), **described("y × x."))
    path = fields.List(fields.Dict(), **described("`epoch`, `x`, `y`, `error` and `loss`."))


class Point(Open):
    run = fields.Integer(required=True, allow_none=True)
    step = fields.Integer(required=True)
    epoch = fields.Integer(required=True, allow_none=True)
    time = _time(required=True)
    error = fields.Float(required=True, allow_none=True)
    validation_error = fields.Float(required=True, allow_none=True)


class History(Open):
    points = fields.List(fields.Nested(Point), required=True)
    total = fields.Integer(**described("Before sampling.", required=True))
    sampled = fields.Boolean(required=True)
    cursor = fields.Integer(
        **described("Send it as `after` to get only new points.", required=True)
    )


class Kind(Open):
    name = fields.String(required=True)
    summary = fields.String(required=True)
    calls = fields.List(fields.String(), **described("Those it takes of the calls that vary."))
    params = fields.Dict(**described("A JSON Schema.", required=True))
    options = fields.Dict(**described("A JSON Schema of the options of predict and winner."))
    result = fields.Dict(**described("A JSON Schema."))


class Kinds(Open):
    kinds = fields.List(fields.Nested(Kind), required=True)
    input = fields.Dict(**described("A JSON Schema of a model's `input`."))
