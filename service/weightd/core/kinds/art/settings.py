"""An ART network's parameters and results, and the choices made where the user made none."""

from dataclasses import replace

from marshmallow import fields

from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import novelty_rate_setting
from weightd.core.common.prototypes.inputs import (
    ENOUGH_TO_GROUP,
    USUAL_DIMENSIONS,
    dimensions_setting,
    latent_dimensions,
    planned_width,
)
from weightd.core.common.prototypes.network import PrototypeResult
from weightd.core.dataset import has_labels, has_targets
from weightd.core.features.settings import InputSettings
from weightd.core.network import Job
from weightd.core.settings import KindParams, setting
from weightd.errors import Invalid
from weightd.schema import choice, described, flag, number, whole

DEFAULT_EPOCHS, _LATENT_EPOCHS = 50, 3
#: For want of rows to choose by.
USUAL_VIGILANCE = 0.75
_ALPHAS = {"gaussian": None, "art2a": None, "fuzzy": 0.001, "art1": 1.0}
_SCALES = {"gaussian": "pooled", "art2a": "standard", "fuzzy": "minmax", "art1": "none"}
_MOST_FOR_NUMBERS, _MOST_FOR_LABELLED_TEXTS, _MOST_FOR_TEXTS = 10_000, 2_000, 500


class Params(KindParams):
    variant: str | None = setting(
        choice(
            None,
            "`gaussian` finds groups, and is the default without labels or targets. Of the "
            "textbook variants, `art2a` compares directions, `fuzzy` grows boxes and `art1` takes "
            "rows of 0 and 1. With labels, those train as ARTMAP.",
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
            f"No more units than this are opened. By default {_MOST_FOR_NUMBERS:,}; where texts "
            f"are terms, {_MOST_FOR_LABELLED_TEXTS:,} with labels and {_MOST_FOR_TEXTS} without.",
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
            "1e-6 with labels, targets or `grouped`, and 1 for `art1`. The others have none.",
            above=True,
        )
    )
    epochs: int | None = setting(
        whole(
            None,
            f"The most passes, by default {DEFAULT_EPOCHS}, or 1 for `gaussian` and "
            f"{_LATENT_EPOCHS} for labelled texts with `dimensions`. Training ends "
            "when a pass moves no row, or by default as soon as labels are found to overlap.",
            low=1,
        )
    )
    shuffle: bool | None = setting(
        flag(
            None,
            "Present the rows in a random order, the same in every pass. On by default with "
            "labels, targets or `grouped`. Otherwise they come in their own order.",
        )
    )
    grouped: bool | None = setting(
        flag(
            None,
            "Present similar rows of a table together, so that boxes do not span groups.",
        )
    )
    dimensions: int | None = setting(dimensions_setting())
    seed: int = setting(whole(0, "Seeds the shuffle and the samples."))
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
    cluster = fields.Integer(**described("The same as `unit`.", allow_none=True))
    match = number_field("How well the row matches the unit, on the vigilance's scale.")
    gap = number_field(
        "The mean scaled distance from the unit's box for `fuzzy`, otherwise 1 - match."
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


def resolved(job: Job[Params], blank: bool = False) -> TrainingParams:
    """No choice depends on the vigilance, so that a chosen one gives the same network again."""
    data, given, labelled = job.data, job.params, has_labels(job.data)
    answered = labelled or has_targets(data)
    given = _with_representation(job, answered, blank)
    params = with_variant(given, bool(data.texts))
    if params.variant == "art2a" and not given.learning_rate:
        # A unit remembers about 1 / rate rows. With far more rows than that it never settles.
        # With labels, each unit has few rows.
        rate = 0.3 if labelled else min(0.1, float(f"{100 / len(data):.1g}"))
        params = replace(params, learning_rate=rate)
    if params.variant == "fuzzy" and (answered or given.grouped) and not given.alpha:
        # With more, a small box creeps over the rows of a large one for hundreds of passes.
        params = replace(params, alpha=1e-6)
    if (max_units := given.max_units) is None:
        most = most_units(bool(data.texts) and not given.dimensions, labelled)
        per_unit = max(1, planned_width(job, given.dimensions)) * weights_per_feature(params)
        most = max(1, min(most, job.limits.max_weights // per_unit))
        # A wanted number needs headroom for units that are opened and later left empty.
        max_units = max(most, 2 * (given.units or 0))
    grouped = bool(given.grouped)
    shuffle = answered or grouped if given.shuffle is None else given.shuffle
    # Labelled latent vectors make thousands of small units, between which rows swing for ever.
    usual = _LATENT_EPOCHS if labelled and given.dimensions else DEFAULT_EPOCHS
    usual = 1 if params.variant == "gaussian" else min(usual, job.limits.max_epochs)
    chosen = replace(params, max_units=max_units, grouped=grouped, shuffle=shuffle)
    return TrainingParams.of(replace(chosen, epochs=given.epochs or usual))


def _with_representation(job: Job[Params], answered: bool, blank: bool) -> Params:
    """A textbook variant, or a setting that only those have, keeps the textbook's input too."""
    given, variant = job.params, job.params.variant
    textbook_only = given.alpha, given.learning_rate, given.shuffle, given.grouped
    textbook = variant != "gaussian" and (
        blank or any(it is not None for it in (variant, *textbook_only))
    )
    wanted = given.dimensions
    if wanted is None and (textbook or variant):
        wanted = 0 if textbook else USUAL_DIMENSIONS
    dimensions = latent_dimensions(job, wanted)
    dense = dimensions or not (job.data.texts and any(job.input.terms[1:]))
    if dense and not (textbook or answered) and len(job.data) >= ENOUGH_TO_GROUP:
        variant = "gaussian"
    if variant == "gaussian" and not dense:
        raise Invalid(
            "The variant `gaussian` takes texts as latent `dimensions`, so not 0 of them."
        )
    return replace(given, variant=variant, dimensions=dimensions)


def input_settings(job: Job[Params], params: VariantParams) -> InputSettings:
    scale = job.input.scale or _SCALES[params.variant]
    if (params.variant, scale) == ("gaussian", "none"):
        # A shift changes no distance, and saves float32's digits for the differences.
        scale = "center"
    usual = "binary" if params.variant == "art1" else "tfidf"
    weighting = (job.input.weighting or usual) if job.data.texts else job.input.weighting
    return replace(job.input, scale=scale, weighting=weighting)


def weights_per_feature(params: VariantParams) -> int:
    return 2 if params.variant == "fuzzy" else 1


def possible_units(params: TrainingParams, rows: int) -> int:
    """Later passes may open a unit for a row that leaves its first one empty."""
    return min(params.max_units, 2 * rows)
