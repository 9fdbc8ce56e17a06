"""An ART network's parameters and results, and the choices made where the user made none."""

from marshmallow import Schema

from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import novelty_rate_setting
from weightd.core.common.prototypes.inputs import planned_width, whole_words
from weightd.core.common.prototypes.network import PrototypeResult
from weightd.core.common.prototypes.outcomes import has_labels, has_targets
from weightd.core.network import Job
from weightd.schema import Json, choice, flag, number, whole

DEFAULT_EPOCHS = 50
#: For want of rows to choose by.
USUAL_VIGILANCE = 0.75
_ALPHAS = {"art2a": None, "fuzzy": 0.001, "art1": 1.0}
_SCALES = {"art2a": "standard", "fuzzy": "minmax", "art1": "none"}
_MOST_FOR_NUMBERS, _MOST_FOR_LABELLED_TEXTS, _MOST_FOR_TEXTS = 10_000, 2_000, 500


class Params(Schema):
    variant = choice(
        None,
        "`art2a` compares directions and is the default with texts; `fuzzy` grows boxes and is the "
        "default for tables; `art1` takes rows of 0 and 1. With labels, each trains as ARTMAP.",
        *_ALPHAS,
    )
    vigilance = number(
        None,
        "The least match with which a row joins a unit; higher gives more and narrower units. "
        "Chosen from the data if absent.",
        high=1,
    )
    units = whole(None, "In place of `vigilance`: find one that gives this many units.", low=1)
    max_units = whole(
        None,
        f"No more units than this are opened. By default {_MOST_FOR_NUMBERS:,} for tables, "
        f"{_MOST_FOR_LABELLED_TEXTS:,} for labelled texts and {_MOST_FOR_TEXTS} for other texts.",
        low=1,
    )
    learning_rate = number(
        None,
        "How far a unit moves toward a row. By default 1 for `fuzzy`; for `art2a`, 0.3 with "
        "labels and otherwise 0.1, or less with many rows. Always 1 for `art1`.",
        high=1,
        above=True,
    )
    alpha = number(
        None,
        "The choice parameter; higher favours narrow units. By default 0.001 for `fuzzy`, or "
        "1e-6 if the vigilance is left to the data, and 1 for `art1`. `art2a` has none.",
        above=True,
    )
    epochs = whole(
        None,
        f"The most passes, {DEFAULT_EPOCHS} by default. Training ends when a pass moves no row, "
        "or by default as soon as labels are found to overlap.",
        low=1,
    )
    shuffle = flag(
        None,
        "Present the rows in a random order, the same in every pass. On by default, unless there "
        "is a `vigilance` and no labels: then they come in their own order, as in the textbook.",
    )
    grouped = flag(
        None,
        "Present similar rows of a table together, so that boxes do not span groups. On by default "
        "for `fuzzy` without labels, targets, `vigilance` and `shuffle`.",
    )
    seed = whole(0, "Seeds the shuffle.")
    novelty_rate = novelty_rate_setting()


class Result(PrototypeResult):
    match = number_field("How well the row matches the unit, on the vigilance's scale.")
    gap = number_field(
        "What `novel` is judged by: the mean scaled distance from the unit's box for `fuzzy`, "
        "otherwise 1 - match."
    )


def with_variant(params: Json, texts: bool) -> Json:
    """`params` with the variant and its constants filled in."""
    variant = params["variant"] or ("art2a" if texts else "fuzzy")
    return params | {
        "variant": variant,
        "alpha": params["alpha"] or _ALPHAS[variant],
        "learning_rate": params["learning_rate"] or (0.1 if variant == "art2a" else 1.0),
    }


def most_units(texts: bool, labelled: bool) -> int:
    if not texts:
        return _MOST_FOR_NUMBERS
    return _MOST_FOR_LABELLED_TEXTS if labelled else _MOST_FOR_TEXTS


def resolved(job: Job) -> Json:
    """The job's parameters with all filled in but the vigilance, which takes trials."""
    data, given, labelled = job.data, job.params, has_labels(job.data)
    params = with_variant(given, bool(data.texts))
    if params["variant"] == "art2a" and not given["learning_rate"]:
        # A unit remembers about 1 / rate rows. With far more rows than that it never settles.
        # With labels, each unit has few rows.
        params["learning_rate"] = 0.3 if labelled else min(0.1, float(f"{100 / len(data):.1g}"))
    if params["variant"] == "fuzzy" and given["vigilance"] is None and not given["alpha"]:
        # With more, a small box creeps over the rows of a large one for hundreds of passes.
        params["alpha"] = 1e-6
    if not given["max_units"]:
        most = most_units(bool(data.texts), labelled)
        per_unit = max(1, planned_width(job)) * weights_per_feature(params)
        most = max(1, min(most, job.limits.max_weights // per_unit))
        # A wanted number needs headroom for units that are opened and later left empty.
        params["max_units"] = max(most, 2 * (given["units"] or 0))
    if given["grouped"] is None:
        free = given["vigilance"] is None and given["shuffle"] is None
        free &= not (labelled or has_targets(data) or data.texts)
        params["grouped"] = free and params["variant"] == "fuzzy"
    if given["shuffle"] is None:
        params["shuffle"] = labelled or params["grouped"] or given["vigilance"] is None
    params["epochs"] = given["epochs"] or min(DEFAULT_EPOCHS, job.limits.max_epochs)
    return params


def input_settings(job: Job, params: Json) -> Json:
    weighting = "binary" if params["variant"] == "art1" else "tfidf"
    defaults = {"scale": _SCALES[params["variant"]]}
    words = {"weighting": weighting} | whole_words(job.input)
    given = {k: v for k, v in job.input.items() if v is not None or k.endswith("_ngrams")}
    return defaults | (words if job.data.texts else {}) | given


def weights_per_feature(params: Json) -> int:
    return 2 if params["variant"] == "fuzzy" else 1


def possible_units(params: Json, rows: int) -> int:
    """Later passes may open a unit for a row that leaves its first one empty."""
    return int(min(params["max_units"], 2 * rows))
