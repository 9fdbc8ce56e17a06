"""How large a model and its data may be."""

from dataclasses import dataclass, field
from typing import Any

from weightd.errors import TooLarge


def setting(default: Any, about: str) -> Any:
    """A dataclass field that the variable `WEIGHTD_<NAME>` sets."""
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = setting(512 * 2**20, "Bytes in a request's body, also once unpacked.")
    max_cells: int = setting(200_000_000, "Rows × columns of a table in one request.")
    max_sheet_cells: int = setting(20_000_000, "Rows × columns of a workbook's sheet.")
    max_json_depth: int = setting(32, "Lists and objects inside each other in JSON.")
    max_text_length: int = setting(2_000_000, "Characters in one text.")
    max_columns: int = setting(100_000, "Columns in a table.")
    max_labels: int = setting(10_000, "Distinct labels of a model.")
    max_weights: int = setting(250_000_000, "Units × features of a model.")
    max_epochs: int = setting(100_000, "Epochs of a run.")
    weight_budget_mb: int = setting(
        128, "Unless `max_features` is given, a vocabulary is cut until the weights fit this."
    )

    def require(self, limit: str, amount: int, subject: str) -> None:
        """Refuse an `amount` past the named limit, and say which setting raises it."""
        if amount > (most := getattr(self, limit)):
            raise TooLarge(
                f"{subject} is {amount:,}, past the limit of {most:,} (WEIGHTD_{limit.upper()})."
            )

    def affordable_features(self, units: int) -> int:
        """How many float32 weights each of `units` units can have within the budget."""
        return max(1, self.weight_budget_mb * 2**20 // (4 * units))
