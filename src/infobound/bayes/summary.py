"""What every posterior offers: a summary table, draws, export and printing."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from infobound.bayes.certificates import strict
from infobound.data.checks import Array, check_count, check_fraction
from infobound.data.errors import needs_extra
from infobound.data.streams import Seed, Streams
from infobound.results.page import Section, cell_text, render

MAX_DRAWN_CELLS = 10**8


class Posterior(ABC):
    """A distribution over named parameters, proportional or close to likelihood^temperature × prior."""

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def covariance(self) -> Array: ...

    @property
    @abstractmethod
    def elbo(self) -> float:
        """temperature × mean log-likelihood − KL(posterior ‖ prior), in nats."""

    @property
    @abstractmethod
    def statement(self) -> str: ...

    @abstractmethod
    def _quantile(self, level: float) -> Array: ...

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> Array: ...

    @property
    def notes(self) -> list[str]:
        return []

    @property
    def sd(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's mean, standard deviation and central credible interval."""
        tail = (1 - check_fraction(level, "level")) / 2
        columns = {
            "mean": self.mean,
            "sd": self.sd,
            "lower": self._quantile(tail),
            "upper": self._quantile(1 - tail),
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="parameter"))

    def _generator(self, count: int, rng: Seed, least: int = 1) -> np.random.Generator:
        check_count(count, "The number of draws", least, MAX_DRAWN_CELLS // len(self.names))
        # Different posteriors get unrelated draws, so that comparing them draw by draw is right.
        return Streams.of(rng, self.mean, self.sd)("posterior draws")

    def draws(self, count: int = 1000, *, rng: Seed = 0) -> Array:
        """Independent draws, one a row, with columns in the order of `names`."""
        return self._draw(count, self._generator(count, rng))

    def to_arviz(self, draws: int = 1000, *, rng: Seed = 0) -> Any:
        """ArviZ data with four chains of independent draws of ``theta``. Needs the ``arviz`` extra."""
        with needs_extra("arviz"):
            import arviz

        theta = self.draws(4 * check_count(draws, "draws"), rng=rng).reshape(4, draws, -1)
        return arviz.convert_to_inference_data(
            {"theta": theta}, coords={"parameter": self.names}, dims={"theta": ["parameter"]}
        )

    def _table(self) -> list[dict[Any, Any]]:
        return self.summary().reset_index().to_dict("records")

    def parameter_section(self) -> Section:
        text = "\n\n".join(["Lower and upper enclose 95% of the posterior.", *self.notes])
        return Section("Parameters", text, self._table())

    def sections(self) -> Sequence[Section]:
        return [self.parameter_section()]

    def __str__(self) -> str:
        table = self.summary().rename_axis(None).to_string(float_format=cell_text, max_rows=60)
        return "\n".join([self.statement, table, *self.notes])

    def __repr__(self) -> str:
        return f"<{self.statement}>"

    def _repr_html_(self) -> str:
        return render("Tempered posterior", self.statement, self.sections(), fragment=True)

    def to_dict(self) -> dict[str, Any]:
        described = {"statement": self.statement, "notes": self.notes, "elbo": self.elbo}
        return strict(described | {"parameters": self._table()})
