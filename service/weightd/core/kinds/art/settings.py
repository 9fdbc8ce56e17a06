"""An ART network's parameters and results, and the choices made where the user made none."""

from dataclasses import replace

from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import novelty_rate_setting
from weightd.core.common.prototypes.inputs import planned_width, whole_words
from weightd.core.common.prototypes.network import PrototypeResult
from weightd.core.dataset import has_labels, has_targets
from weightd.core.features.settings import InputSettings
from weightd.core.network import Job
from weightd.core.settings import KindParams, setting
from weightd.schema import choice, flag, number, whole

DEFAULT_EPOCHS = 50
#: For want of rows to choose by.
USUAL_VIGILANCE = 0.75
_ALPHAS = {"art2a": None, "fuzzy": 0.001, "art1": 1.0}
_SCALES = {"art2a": "standard", "fuzzy": "minmax", "art1": "none"}
_MOST_FOR_NUMBERS, _MOST_FOR_LABELLED_TEXTS, _MOST_FOR_TEXTS = 10_000, 2_000, 500


class Params(KindParams):
    variant: str | None = setting(
        choice(
            None,
            "`art2a` compares directions and is the default with texts; `fuzzy` grows boxes and is "
            "the default for tables; `art1` takes rows of 0 and 1. With labels, each "
            "trains as ARTMAP.",
            *_ALPHAS,
        )
    )
    vigilance: float | None = setting(
        number(
            None,
            "The least match with which a row joins a unit; higher gives more and narrower units. "
            "Chosen from the data if absent.",
            high=1,
        )
    )
    units: int | None = setting(
        whole(None, "In place of `vigilance`: find one that gives this many units.", low=1)
    )
    max_units: int | None = setting(
        whole(
            None,
            f"No more units than this are opened. By default {_MOST_FOR_NUMBERS:,} for tables, "
            f"{_MOST_FOR_LABELLED_TEXTS:,} for labelled texts and {_MOST_FOR_TEXTS} "
            "for other texts.",
            low=1,
        )
    )
    learning_rate: float | None = setting(
        number(
            None,
            "How far a unit moves toward a row. By default 1 for `fuzzy`; for `art2a`, 0.3 with "
            "labels and otherwise 0.1, or less with many rows. Always 1 for `art1`.",
            high=1,
            above=True,
        )
    )
    alpha: float | None = setting(
        number(
            None,
            "The choice parameter; higher favours narrow units. By default 0.001 for `fuzzy`, or "
            "1e-6 if the vigilance is left to the data, and 1 for `art1`. `art2a` has none.",
            above=True,
        )
    )
    epochs: int | None = setting(
        whole(
            None,
            f"The most passes, {DEFAULT_EPOCHS} by default. Training ends when a pass moves no "
            "row, or by default as soon as labels are found to overlap.",
            low=1,
        )
    )
    shuffle: bool | None = setting(
        flag(
            None,
            "Present the rows in a random order, the same in every pass. On by default, unless "
            "there is a `vigilance` and no labels: then they come in their own order, as "
            "in the textbook.",
        )
    )
    grouped: bool | None = setting(
        flag(
            None,
            "Present similar rows of a table together, so that boxes do not span groups. On by "
            "default for `fuzzy` without labels, targets, `vigilance` and `shuffle`.",
        )
    )
    seed: int = setting(whole(0, "Seeds the shuffle."))
    novelty_rate: float = setting(novelty_rate_setting())


class VariantParams(Params):
    """With the variant and its constants chosen."""

    variant: str
    learning_rate: float


class TrainingParams(VariantParams):
    """With all that a run needs but the vigilance, which takes trials."""

    max_units: int
    epochs: int
    shuffle: bool
    grouped: bool


class ResolvedParams(VariantParams):
    """What every network has, whether it was trained or its weights were set."""

    vigilance: float


class Result(PrototypeResult):
    match = number_field("How well the row matches the unit, on the vigilance's scale.")
    gap = number_field(
        "What `novel` is judged by: the mean scaled distance from the unit's box for `fuzzy`, "
        "otherwise 1 - match."
    )


def with_variant(params: Params, texts: bool) -> VariantParams:
    variant = params.variant or ("art2a" if texts else "fuzzy")
    alpha = params.alpha or _ALPHAS[variant]
    rate = params.learning_rate or (0.1 if variant == "art2a" else 1.0)
    return VariantParams.of(replace(params, variant=variant, alpha=alpha, learning_rate=rate))


def most_units(texts: bool, labelled: bool) -> int:
    if not texts:
        return _MOST_FOR_NUMBERS
    return _MOST_FOR_LABELLED_TEXTS if labelled else _MOST_FOR_TEXTS


def resolved(job: Job[Params]) -> TrainingParams:
    data, given, labelled = job.data, job.params, has_labels(job.data)
    params = with_variant(given, bool(data.texts))
    if params.variant == "art2a" and not given.learning_rate:
        # A unit remembers about 1 / rate rows. With far more rows than that it never settles.
        # With labels, each unit has few rows.
        rate = 0.3 if labelled else min(0.1, float(f"{100 / len(data):.1g}"))
        params = replace(params, learning_rate=rate)
    if params.variant == "fuzzy" and given.vigilance is None and not given.alpha:
        # With more, a small box creeps over the rows of a large one for hundreds of passes.
        params = replace(params, alpha=1e-6)
    max_units, grouped, shuffle = given.max_units, given.grouped, given.shuffle
    if max_units is None:
        most = most_units(bool(data.texts), labelled)
        per_unit = max(1, planned_width(job)) * weights_per_feature(params)
        most = max(1, min(most, job.limits.max_weights // per_unit))
        # A wanted number needs headroom for units that are opened and later left empty.
        max_units = max(most, 2 * (given.units or 0))
    if grouped is None:
        free = given.vigilance is None and shuffle is None
        free &= not (labelled or has_targets(data) or data.texts)
        grouped = free and params.variant == "fuzzy"
    if shuffle is None:
        shuffle = labelled or grouped or given.vigilance is None
    epochs = given.epochs or min(DEFAULT_EPOCHS, job.limits.max_epochs)
    return TrainingParams.of(
        replace(params, max_units=max_units, grouped=grouped, shuffle=shuffle, epochs=epochs)
    )


def input_settings(job: Job[Params], params: VariantParams) -> InputSettings:
    settings = replace(job.input, scale=job.input.scale or _SCALES[params.variant])
    if not job.data.texts:
        return settings
    weighting = settings.weighting or ("binary" if params.variant == "art1" else "tfidf")
    return whole_words(replace(settings, weighting=weighting))


def weights_per_feature(params: VariantParams) -> int:
    return 2 if params.variant == "fuzzy" else 1


def possible_units(params: TrainingParams, rows: int) -> int:
    """Later passes may open a unit for a row that leaves its first one empty."""
    return min(params.max_units, 2 * rows)
