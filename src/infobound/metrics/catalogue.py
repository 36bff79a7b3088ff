"""Every metric, under the name by which a requirement asks for it."""

from collections.abc import Mapping
from typing import Any

from infobound.data.checks import check_choice
from infobound.data.errors import InputError
from infobound.metrics.base import Metric
from infobound.metrics.gap import Gap
from infobound.metrics.information import MutualInformation
from infobound.metrics.predictions import AbsoluteError, Accuracy, Auc, Brier, LogLoss
from infobound.metrics.recall import Recall
from infobound.metrics.requirement import Requirement, is_number
from infobound.metrics.scores import OwnScore
from infobound.metrics.share import Share

OF_PREDICTIONS: dict[str, type[Metric]] = {
    "auc": Auc,
    "accuracy": Accuracy,
    "brier": Brier,
    "log_loss": LogLoss,
    "mae": AbsoluteError,
}
"""The keys of ``within``."""
METRICS: dict[str, type[Metric]] = {
    "information": MutualInformation,
    "share": Share,
    "score": OwnScore,
    "recall": Recall,
    "gap": Gap,
    **OF_PREDICTIONS,
}


def _asking(metric: str, floor: float | None, relative: bool = False) -> Requirement:
    return Requirement(
        METRICS[metric].title.removeprefix("a "), floor=floor, metric=metric, relative=relative
    )


def at_least(metric: str, floor: Any, argument: str) -> Requirement:
    """With a floor of None, it asks for a lower bound."""
    if floor is not None and not is_number(floor):
        raise InputError(f"{argument} must be a number, such as 0.9, not {floor!r}.")
    return _asking(metric, None if floor is None else float(floor))


def within_baseline(metric: str, margin: Any) -> Requirement:
    if not is_number(margin) or margin < 0:
        raise InputError(f"A margin for within must be a number of at least 0, such as 0.01, not {margin!r}.")
    return _asking(metric, -float(margin), relative=True)


def score_requirements(minimums: Mapping[str, Any], within: Any) -> list[Requirement]:
    """From arguments such as ``min_auc=0.8``, by their metric, and ``within={"auc": 0.01}``."""
    if within is not None and not (isinstance(within, Mapping) and within):
        raise InputError(f'within must name a metric and a margin, such as {{"auc": 0.01}}, not {within!r}.')
    return [
        *(
            at_least(metric, floor, f"min_{metric}")
            for metric, floor in minimums.items()
            if floor is not None
        ),
        *(
            within_baseline(check_choice(metric, OF_PREDICTIONS, "A key of within"), margin)
            for metric, margin in (within or {}).items()
        ),
    ]
