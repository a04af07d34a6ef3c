"""Means, spread and paired tests over several seeds."""

from __future__ import annotations

import itertools
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from napari_anthesis.boxes import Array

MEASURES = (
    "f1",
    "ap_matched",
    "ap50",
    "ap",
    "count_ratio",
    "species_error",
    "training_seconds",
    "mp_per_second",
)

_TESTED = ("f1", "ap_matched", "species_error")
_TEST_COLUMNS = ["measure", "first", "second", "seeds", "difference", "t_p", "wilcoxon_p"]
_FEWEST_FOR_WILCOXON = 6


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`. Printing it gives its tables.

    Attributes
    ----------
    runs : DataFrame
        One row for each architecture and seed.
    """

    runs: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """Each architecture's mean and sample standard deviation of each measure."""
        each = self.runs.astype(dict.fromkeys(MEASURES, float)).groupby("architecture", sort=False)
        table = each[list(MEASURES)].agg(["mean", "std"])
        table.columns = [name + ("_sd" if kind == "std" else "") for name, kind in table.columns]
        table.insert(0, "seeds", each.size())
        return table.reset_index()

    @property
    def tests(self) -> pd.DataFrame:
        """Two-sided tests of each pair of architectures, paired by seed.

        The ``_holm`` columns allow for the number of pairs, within a measure.
        """
        rows = []
        for measure in _TESTED:
            values = self.runs.pivot(index="seed", columns="architecture", values=measure)
            values = values.astype(float)
            for first, second in itertools.combinations(self.runs["architecture"].unique(), 2):
                gaps = (values[first] - values[second]).dropna().to_numpy()
                if len(gaps) > 1:
                    rows.append((measure, first, second, len(gaps), gaps.mean(), *_p_values(gaps)))
        table = pd.DataFrame(rows, columns=_TEST_COLUMNS)
        for test in ("t_p", "wilcoxon_p"):
            table[f"{test}_holm"] = table.groupby("measure")[test].transform(_holm)
        return table

    def __str__(self) -> str:
        summary, tests = self.summary, self.tests
        shown = summary[["architecture", "seeds"]].copy()
        for name in summary[list(MEASURES)].dropna(axis=1, how="all"):
            digits = 1 if "second" in name else 3
            shown[name] = [
                "-"
                if np.isnan(mean)
                else f"{mean:.{digits}f}" + ("" if np.isnan(sd) else f" +- {sd:.{digits}f}")
                for mean, sd in zip(summary[name], summary[f"{name}_sd"], strict=True)
            ]
        parts = [shown.to_string(index=False)]
        if len(tests):
            parts.append(tests.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
            if tests["seeds"].max() < _FEWEST_FOR_WILCOXON:
                parts.append("With fewer than six seeds, Wilcoxon's p cannot fall below 0.05.")
        return "\n\n".join(parts)


def _p_values(gaps: Array) -> tuple[float, float]:
    if not gaps.any():
        return 1.0, 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(stats.ttest_1samp(gaps, 0).pvalue), float(stats.wilcoxon(gaps).pvalue)


def _holm(p: pd.Series) -> pd.Series:
    ranked = p.sort_values()
    return (ranked * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)
