"""For the projections that tell labels apart."""

from service.core.dataset import Dataset
from service.core.kinds.base import Job
from service.core.labels import distinct_labels
from service.core.metrics import classification_metrics
from service.errors import Invalid
from service.schema import Json


def check_labels(job: Job, kind: str) -> int:
    """Refuse labels that cannot be told apart, and count them."""
    if job.data.columns.multi_label:
        raise Invalid(f"The kind {kind} gives a row one label. For several, train a perceptron.")
    cells = job.data.labels or []
    # With its type, because a set takes True for 1.
    sent = set(zip(cells, map(type, cells), strict=True))
    count = len(distinct_labels(label for label, _ in sent))
    if count < 2:
        raise Invalid(
            f"The kind {kind} needs 2 labels or more, and the rows have {count}. "
            "Send `labels`, or set `label_column`."
        )
    job.limits.require("max_labels", count, "The number of labels")
    return count


def label_metrics(data: Dataset, results: list[Json]) -> Json:
    if data.labels is None or any(isinstance(cell, list) for cell in data.labels):
        raise Invalid("To evaluate this model, each row needs one label.")
    return classification_metrics(data.labels, [result["label"] for result in results])
