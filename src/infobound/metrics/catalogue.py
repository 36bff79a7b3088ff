"""Every metric, under the name by which a requirement asks for it."""

from infobound.metrics.base import Metric
from infobound.metrics.information import MutualInformation
from infobound.metrics.scores import Accuracy, Recall

METRICS: dict[str, type[Metric]] = {"information": MutualInformation, "accuracy": Accuracy, "recall": Recall}
