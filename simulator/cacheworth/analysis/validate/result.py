"""The result of `validate`."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import pandas as pd

from cacheworth.accounting import Amounts, money_text
from cacheworth.model.displayed import Displayed
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.wording import amount, percent

LONG_FILE: Final = 20
READ_TOLERANCE: Final = 0.02
SPLIT_TOLERANCE: Final = 0.05
WORST_SHOWN: Final = 10


@dataclass(frozen=True, repr=False)
class Validation(Displayed):
    """Costs are of input alone (ordinary input, reads and writes): output is not predicted."""

    frame: pd.DataFrame
    """One row for each scored round: what was reported, and what was predicted."""
    files: pd.DataFrame
    """One row for each file, with the range of its predicted cost."""
    reported: Amounts
    predicted: Amounts
    currency: str
    unscored_rounds: int
    """Without counters or a price, or on a cache resource, which leaves nothing to predict."""
    assumptions: list[Assumption]
    skipped: tuple[Skipped, ...]
    config_hash: str

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def overall(self) -> dict[str, Any]:
        long = self.files[self.files["rounds"] >= LONG_FILE]
        width = (long["high"] - long["low"]) / long["predicted_cost"]
        of_files = {
            "median_file_error": long["error"].abs().median(),
            "files_within_range": long["within_range"].mean(),
            "median_range_width": width.median(),
        }
        figures = {name: None if pd.isna(v) else float(v) for name, v in of_files.items()}
        return self._scores(self.frame) | {"long_files": len(long)} | figures

    @cached_property
    def providers(self) -> pd.DataFrame:
        return pd.DataFrame(self._by_provider).convert_dtypes()

    @property
    def worst(self) -> pd.DataFrame:
        """The rounds whose predicted cost is furthest off."""
        off = (self.frame["predicted_cost"] - self.frame["reported_cost"]).abs()
        return self.frame.loc[off[off > 0].nlargest(WORST_SHOWN).index]

    @property
    def verdict(self) -> str:
        scores = self.overall
        predicted, reported = (
            amount(scores[name], self.currency) for name in ("predicted_cost", "reported_cost")
        )
        error = "" if scores["error"] is None else f" ({scores['error']:+.1%})"
        text = (
            f"With the cache counters hidden, {scores['rounds']:,} rounds are predicted to cost "
            f"{predicted} in input, against {reported} as reported{error}. The read is within "
            f"{READ_TOLERANCE:.0%} of the prompt's length on "
            f"{scores['reads_within_2_percent']:.1%} of them."
        )
        if scores["median_file_error"] is not None:
            files = f"{scores['long_files']:,} file{'s' * (scores['long_files'] > 1)}"
            text += (
                f" Of {files} with {LONG_FILE} or more calls, the median is "
                f"{percent(scores['median_file_error'])} off and "
                f"{percent(scores['files_within_range'])} lie within their range (median width "
                f"{percent(scores['median_range_width'])})."
            )
        if self.unscored_rounds:
            text += f" {self.unscored_rounds:,} rounds could not be scored."
        return text

    def summary(self) -> dict[str, Any]:
        worst = json.loads(self.worst.to_json(orient="records", date_format="iso"))
        for record, row in zip(worst, self.worst.index, strict=True):
            record["reported_cost"] = money_text(self.reported[row : row + 1].total())
            record["predicted_cost"] = money_text(self.predicted[row : row + 1].total())
        return {
            "verdict": self.verdict,
            **_as_json(self.overall),
            "providers": [_as_json(scores) for scores in self._by_provider],
            "worst": worst,
            "unscored_rounds": self.unscored_rounds,
            "currency": self.currency,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "config_hash": self.config_hash,
        }

    @cached_property
    def _by_provider(self) -> list[dict[str, Any]]:
        groups = self.frame.groupby("provider", dropna=False, observed=True)
        return [
            {"provider": None if pd.isna([name]).any() else name} | self._scores(rows)
            for name, rows in groups
        ]

    def _scores(self, rows: pd.DataFrame) -> dict[str, Any]:
        places, prompt = rows.index.to_numpy(), rows["input_tokens"]
        reported, predicted = self.reported[places].total(), self.predicted[places].total()
        read_off = (rows["predicted_read"] - rows["reported_read"]).abs()
        write_off = (rows["predicted_write"] - rows["reported_write"]).abs().fillna(0)
        split_off = read_off.where(read_off > write_off, write_off)
        return {
            "rounds": len(rows),
            "reported_cost": reported,
            "predicted_cost": predicted,
            "error": float(predicted / reported - 1) if reported else None,
            "reads_within_2_percent": float((read_off <= READ_TOLERANCE * prompt).mean()),
            "splits_within_5_percent": float((split_off <= SPLIT_TOLERANCE * prompt).mean()),
        }


def _as_json(scores: dict[str, Any]) -> dict[str, Any]:
    return scores | {name: money_text(scores[name]) for name in ("reported_cost", "predicted_cost")}
