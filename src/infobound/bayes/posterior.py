"""Tempered posteriors of linear, logistic and Poisson regression."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from infobound.bayes import certify
from infobound.bayes.certificates import Certificate, DivergenceCertificate, RiskCertificate, strict
from infobound.bayes.certify import Sample
from infobound.bayes.design import MAX_FEATURES, Design, encode, encoded_blocks, feature_blocks
from infobound.bayes.families import FAMILIES, single_column
from infobound.bayes.gaussian import COVARIANCES, Gaussian
from infobound.bayes.glm import Fit
from infobound.bayes.importance import FEWEST_DRAWS, FitCheck
from infobound.bayes.inequalities import check_range, check_scale, check_temperature
from infobound.bayes.regression import Regression
from infobound.bayes.summary import Posterior
from infobound.data.checks import Array, as_frame, check_choice, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes
from infobound.data.schema import Schema, as_text
from infobound.data.streams import Seed, Streams
from infobound.results.page import Section

MAX_CELLS = 2 * 10**9
"""Rows times features."""


@dataclass(frozen=True, eq=False, repr=False)
class TemperedPosterior(Posterior):
    """A Gaussian over a regression's coefficients, fitted to all rows. Both certificates are about it.

    `mean` and `covariance` are in the columns' own units. When a linear model's noise is unknown, the log of
    its standard deviation is the last parameter.
    """

    model: Regression
    design: Design
    fit: Fit
    prior: Gaussian
    """Like the fit, over the coefficients of the design's standardised features."""
    rows: int
    classes: tuple[Any, ...]
    """Of a logistic model: `predict` gives the probability of the second."""
    sample: Sample | None
    """None once saved and loaded, as the data are not saved."""
    issued: dict[str, Certificate] = field(default_factory=dict)
    """The latest "risk" and "divergence" certificates, which `save` writes."""

    @cached_property
    def _unscaling(self) -> Array:
        return block_diag(self.design.unscaling(), np.eye(int(self.model.learns_noise)))

    @property
    def names(self) -> list[str]:
        return self.design.names + ["(log noise)"] * self.model.learns_noise

    @property
    def mean(self) -> Array:
        return self._unscaling @ self.fit.law.mean

    @property
    def covariance(self) -> Array:
        root = self._unscaling @ self.fit.law.root
        return root @ root.T

    @property
    def elbo(self) -> float:
        return self.model.temperature * self.fit.log_likelihood - self.fit.law.kl(self.prior)

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def _quantile(self, level: float) -> Array:
        return self.mean + ndtri(level) * self.sd

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.fit.law.draw(count, rng) @ self._unscaling.T

    def predictor(self, X: Any) -> tuple[Array, Array]:
        """The mean and variance of each row's linear predictor, which is Gaussian."""
        encoded = encoded_blocks(self.design.schema, X)
        blocks = (features for values in encoded for features in feature_blocks(self.design, values))
        eta, variance = np.hstack([np.empty((2, 0)), *(self.fit.law.along(features) for features in blocks)])
        return eta, variance

    def predict(self, X: Any) -> Array:
        """The posterior predictive mean of y; for a logistic model, the probability of ``classes[1]``.

        Columns are matched by name. A level that was never fitted counts as the reference level.
        """
        return self.model.outcome.mean(*self.predictor(X))

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """A central credible interval for each row's *mean* outcome, as columns of lower and upper ends."""
        eta, variance = self.predictor(X)
        reach = ndtri((1 + check_fraction(level, "level")) / 2) * np.sqrt(variance)
        return np.column_stack([self.model.outcome.mean(eta + s * reach, 0 * variance) for s in (-1, 1)])

    def _data(self) -> Sample:
        if self.sample is None:
            raise InputError(
                "A saved posterior holds no data, only the certificates saved with it: fit it again for this."
            )
        return self.sample

    def _issue(self, kind: str, compute: Callable[[Sample], Certificate], **settings: Any) -> Any:
        """Compute a certificate. A loaded posterior can only repeat the one that was saved with it."""
        saved = self.issued.get(kind)
        same = saved and all(value in (None, getattr(saved, name)) for name, value in settings.items())
        if self.sample is not None or not same:
            self.issued[kind] = compute(self._data())
        return self.issued[kind]

    def check_fit(self, draws: int = 2000, *, rng: Seed = 0) -> FitCheck:
        """Weigh draws of the fit by the exact tempered posterior: Pareto k, and corrected moments."""
        points = self.fit.law.draw(draws, self._generator(draws, rng, FEWEST_DRAWS))
        fitted = self.model.temperature * self.model.log_likelihoods(self._data().rows(self.design), points)
        log_weights = fitted + self.prior.log_density(points) - self.fit.law.log_density(points)
        return FitCheck.of(points @ self._unscaling.T, log_weights)

    def risk_certificate(
        self, delta: float = 0.05, *, loss: str | None = None, scale: float | None = None
    ) -> RiskCertificate:
        """Bound the loss on new rows, averaged over this posterior. It assumes nothing about the model.

        A logistic model takes ``loss="zero-one"`` (the default) or ``"brier"``. The others take
        ``"absolute"``: the error of the fitted mean, capped at ``scale``, which by default comes from rows
        that are not measured. Do not choose ``scale`` by looking at the outcomes.
        """
        allowed = ("zero-one", "brier") if self.model.family == "logistic" else ("absolute",)
        loss = check_choice(loss or allowed[0], allowed, f"loss, for the {self.model.family} family,")
        if scale is not None and loss != "absolute":
            raise InputError(f"scale caps the absolute error, and the {loss} loss has no use for it.")
        settings: dict[str, Any] = {"loss": loss, "scale": scale, "delta": check_fraction(delta)}
        compute = partial(certify.risk_certificate, self.model, self.design, self.fit, **settings)
        return self._issue("risk", compute, **settings)

    def divergence_certificate(
        self, delta: float = 0.05, order: float = 0.5, *, unit: str = "nats"
    ) -> DivergenceCertificate:
        """Bound the Rényi divergence from the true law of y given X, *if the model contains it*.

        The bound is None, with a reason, when the data refute the model or rows come in groups.
        """
        settings: dict[str, Any] = {"delta": delta, "order": order, "unit": unit}
        compute = partial(certify.divergence_certificate, self.model, self.design, self.fit, **settings)
        return self._issue("divergence", compute, **settings)

    @property
    def statement(self) -> str:
        model = self.model
        kind = {"full": "Full-covariance Gaussian fit to the", "diagonal": "Mean-field Gaussian fit to the"}
        outcome = f" for the chance of {as_text(self.classes[1])!r}" if self.classes else ""
        return (
            f"{'Exact' if model.exact else kind[model.covariance]} posterior of a "
            f"{model.family.replace('poisson', 'Poisson')} regression{outcome}, at temperature "
            f"{model.temperature:g}, from {self.rows:,} rows (ELBO {self.elbo:,.2f})."
        )

    @property
    def notes(self) -> list[str]:
        notes = []
        if references := self.design.references:
            notes.append(f"Reference levels: {'; '.join(references)}.")
        if self.model.covariance == "diagonal":
            notes.append("Mean-field intervals are too narrow where columns are correlated.")
        if self.sample is not None and self.sample.groups is not None:
            notes.append(
                "The intervals treat rows as independent; the risk certificate allows for the groups."
            )
        if not self.converged:
            notes.append("The fit stopped short of its optimum. Certificates hold for it as it is.")
        return notes

    def sections(self) -> Sequence[Section]:
        from infobound.results.plots.posterior import effects_figure

        part = slice(int(self.model.intercept), self.design.size)
        law, table = self.fit.law, self.parameter_section()
        if not self.design.names[part]:
            return [table]
        step = "one standard deviation of a number" if self.model.standardize else "one unit of a number"
        axis = {"logistic": "log odds", "poisson": "log rate", "linear": "outcome"}[self.model.family]
        figure = partial(
            effects_figure, self.design.names[part], law.mean[part], law.scales[part], f"Change in {axis}"
        )
        text = f"The effect of {step}, or of a level, with 95% of the posterior. These are associations."
        return [Section("Largest effects", text, figure=figure), table]

    def to_dict(self) -> dict[str, Any]:
        classes = [label if isinstance(label, int | float) else as_text(label) for label in self.classes]
        described = {"rows": self.rows, "classes": classes, "converged": self.converged}
        issued = {f"{kind}_certificate": certificate.to_dict() for kind, certificate in self.issued.items()}
        return strict(asdict(self.model) | described) | super().to_dict() | issued

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the fit, a report, the risk certificate, and the divergence certificate if asked for."""
        from infobound.bayes.saved import save

        save(self, folder, force)


def _check_size(schema: Schema, rows: int, features: int) -> None:
    widest = max(schema.columns, key=lambda column: len(column.levels))
    if len(widest.levels) > min(MAX_FEATURES, max(50, 0.9 * rows)):
        raise InputError(
            f"Column {widest.name!r} has too many levels for each to get a coefficient, like an id or free "
            "text: drop it (--drop on the command line), or pool its rare levels."
        )
    if features > MAX_FEATURES or rows * features > MAX_CELLS:
        raise InputError(
            f"X gives {features:,} coefficients on {rows:,} rows, but the limits are {MAX_FEATURES:,} "
            f"coefficients and {MAX_CELLS:,} rows times coefficients: use fewer columns, levels or rows."
        )


def tempered_posterior(
    X: Any,
    y: Any,
    family: str = "logistic",
    temperature: float = 0.5,
    *,
    prior_scale: float = 1.0,
    intercept: bool = True,
    standardize: bool = True,
    covariance: str = "full",
    noise: float | None = None,
    groups: Any = None,
    rng: Seed = 0,
) -> TemperedPosterior:
    """Fit a Gaussian to the posterior proportional to likelihood^temperature × prior.

    Args:
        X: Numbers, dates and categories. A missing value gets an indicator of its own.
        y: Two classes ("logistic"), counts ("poisson") or numbers ("linear").
        temperature: In (0, 1]; 1 is the ordinary posterior.
        prior_scale: The standard deviation of each coefficient's normal prior.
        standardize: Put the prior on centred and scaled numbers, and centre and scale it on y too. When
            False, the prior is N(0, prior_scale²) on every coefficient as it stands.
        covariance: "full", or "diagonal" for a mean-field fit.
        noise: A linear model's noise standard deviation, if known. The posterior is then exact.
        groups: Rows with the same value are dependent. The risk certificate then counts groups.
        rng: Seeds the certificates' splits. The fit itself is not random.
    """
    if noise is not None and family != "linear":
        raise InputError(f"noise belongs to the linear family, not to {family!r}.")
    model = Regression(
        check_choice(family, FAMILIES, "family"),
        check_temperature(temperature),
        check_range(prior_scale, "prior_scale", 1e-12, 1e12),
        bool(intercept),
        bool(standardize),
        check_choice(covariance, COVARIANCES, "covariance"),
        None if noise is None else check_scale(noise, "noise"),
    )
    if X is None or y is None:
        raise InputError("A regression needs both X and y.")
    count = same_rows(X=X, y=y, groups=groups)
    outcomes, classes = model.outcome.read(single_column(y))
    frame = as_frame(X, "X")
    schema = Schema.fit(frame, MAX_FEATURES + 1)
    _check_size(schema, count, sum(max(1, len(column.levels) - model.intercept) for column in schema.columns))
    sample = Sample(encode(schema, frame), outcomes, group_codes(groups), Streams.of(rng).seed)
    design = Design.fit(schema, sample.values, slice(None), model.intercept, model.standardize)
    rows = sample.rows(design)
    return TemperedPosterior(model, design, model.fit(rows), model.prior(rows), count, classes, sample)
