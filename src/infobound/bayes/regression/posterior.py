"""Tempered posteriors of linear, logistic and Poisson regression."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from infobound.bayes.certificates.base import strict
from infobound.bayes.certificates.divergence import DivergenceCertificate, DivergenceProblem
from infobound.bayes.certificates.risk import RiskCertificate
from infobound.bayes.gaussian import COVARIANCES, Gaussian
from infobound.bayes.models.base import MAX_PARAMETERS, Posterior
from infobound.bayes.models.importance import FEWEST_DRAWS, FitCheck
from infobound.bayes.models.outcomes import single_column
from infobound.bayes.regression import certify
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.certify import FittedData
from infobound.bayes.regression.design import Design, encode, encoded_blocks, feature_blocks
from infobound.bayes.regression.families import FAMILY_NAMES, family_named
from infobound.bayes.regression.model import Regression
from infobound.bayes.theory.inequalities import check_scale, check_temperature
from infobound.data.checks import Array, as_frame, check_choice, check_fraction, check_range, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes
from infobound.data.schema import Schema, as_text
from infobound.data.streams import Seed, Streams
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.results.base import Result
from infobound.results.page import Section

MAX_CELLS = 2 * 10**9
"""Rows times features."""

_ARRAYS = "posterior.npz"
_DESIGN = ("source", "level", "fill", "centre", "scale", "origin")


@dataclass(frozen=True, eq=False, repr=False)
class TemperedPosterior(Posterior):
    """A Gaussian over a regression's coefficients, fitted to all rows. Both certificates are about it.

    `mean` and `covariance` are in the columns' own units. When a linear model's noise is unknown, the log of
    its standard deviation is the last parameter.
    """

    kind = "posterior"
    model: Regression
    design: Design
    fit: GaussianFit
    prior: Gaussian
    """Like the fit, over the coefficients of the design's standardised features."""
    rows: int
    classes: tuple[Any, ...]
    """Of a logistic model: `predict` gives the probability of the second."""
    sample: FittedData | None
    """None once saved and loaded, as the data are not saved."""
    issued: dict[str, Result] = field(default_factory=dict)
    """The latest certificate or check of each kind, by its name in the record."""
    source: dict[str, Any] = field(default_factory=dict)
    """For a fit to a file: its "target" column, and the "reading" of its columns."""

    @cached_property
    def _unscaling(self) -> Array:
        return block_diag(self.design.unscaling(), np.eye(len(self.model.outcome.extra_names)))

    @property
    def names(self) -> list[str]:
        return self.design.names + self.model.outcome.extra_names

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

    def _data(self) -> FittedData:
        if self.sample is None:
            raise InputError(
                "A saved posterior holds no data, only the certificates saved with it: fit it again for this."
            )
        return self.sample

    def _issue(self, kind: str, compute: Callable[[], Result], settings: dict[str, Any]) -> Any:
        """Compute a certificate. A loaded posterior can only repeat the one that was saved with it."""
        saved = self.issued.get(kind)
        same = saved and all(value in (None, getattr(saved, name)) for name, value in settings.items())
        if self.sample is not None or not same:
            self.issued[kind] = compute()
        return self.issued[kind]

    def check_fit(self, draws: int = 2000, *, rng: Seed = 0) -> FitCheck:
        """Weigh draws of the fit by the exact tempered posterior: Pareto k, and corrected moments."""
        points = self.fit.law.draw(draws, self._generator(draws, rng, FEWEST_DRAWS))
        fitted = self.model.temperature * self.model.outcome.log_likelihoods(
            self._data().rows(self.design), points
        )
        log_weights = fitted + self.prior.log_density(points) - self.fit.law.log_density(points)
        check = self.issued["fit_check"] = FitCheck.of(points @ self._unscaling.T, log_weights)
        return check

    def risk_certificate(
        self, delta: float = 0.05, *, loss: str | None = None, scale: float | None = None
    ) -> RiskCertificate:
        """Bound the loss on new rows, averaged over this posterior. It assumes nothing about the model.

        A logistic model takes ``loss="zero-one"`` (the default) or ``"brier"``. The others take
        ``"absolute"``: the error of the fitted mean, capped at ``scale``, which by default comes from rows
        that are not measured. Do not choose ``scale`` by looking at the outcomes.
        """
        allowed = self.model.outcome.loss_names
        loss = check_choice(loss or allowed[0], allowed, f"loss, for the {self.model.family} family,")
        if scale is not None and loss != "absolute":
            raise InputError(f"scale caps the absolute error, and the {loss} loss has no use for it.")
        delta, fitted = check_fraction(delta), (self.model, self.design, self.fit)
        return self._issue(
            "risk_certificate",
            lambda: certify.risk_certificate(*fitted, self._data(), loss, scale, delta),
            {"loss": loss, "scale": scale, "delta": delta},
        )

    def divergence_problem(self) -> DivergenceProblem:
        return certify.divergence_problem(self.model, self.design, self.fit, self._data())

    def divergence_certificate(
        self, delta: float = 0.05, order: float = 0.5, *, unit: str = "nats"
    ) -> DivergenceCertificate:
        compute = partial(super().divergence_certificate, delta, order, unit=unit)
        return self._issue("divergence_certificate", compute, {"delta": delta, "order": order, "unit": unit})

    @property
    def statement(self) -> str:
        model = self.model
        method = "Full-covariance Gaussian fit to the" if model.noise is None else "Exact"
        method = "Mean-field Gaussian fit to the" if model.covariance == "diagonal" else method
        outcome = f" for the chance of {as_text(self.classes[1])!r}" if self.classes else ""
        description = f"{method} posterior of a {model.outcome.title} regression{outcome}"
        return self._sentence(description, model.temperature, self.rows)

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

    def _findings(self) -> dict[str, Result]:
        """What was issued, with the default risk certificate if none was asked for."""
        if "risk_certificate" not in self.issued:
            with suppress(InputError):  # with too few rows or groups, the fit is still worth keeping
                self.risk_certificate()
        return self.issued

    def sections(self) -> list[Section]:
        from infobound.results.plots.posterior import effects_figure

        part, law = slice(int(self.model.intercept), self.design.size), self.fit.law
        names, axis = self.design.names[part], f"Change in {self.model.outcome.effect}"
        step = "one standard deviation of a number" if self.model.standardize else "one unit of a number"
        text = f"The effect of {step}, or of a level, with 95% of the posterior. These are associations."
        figure = partial(effects_figure, names, law.mean[part], law.scales[part], axis)
        effects = [Section("Largest effects", text, figure=figure)] if names else []
        found = self._findings().values()
        findings = [Section(each.title, "\n\n".join([each.statement, *each.assumptions()])) for each in found]
        return [*findings, *effects, *super().sections()]

    def record(self) -> dict[str, Any]:
        classes = [label if isinstance(label, int | float) else as_text(label) for label in self.classes]
        described = {"rows": self.rows, "classes": classes, "converged": self.converged}
        findings = {name: each.to_dict() for name, each in self._findings().items()}
        target = {"target": self.source["target"]} if self.source else {}
        return strict(asdict(self.model) | described) | super().record() | findings | target

    def files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        law, prior = self.fit.law, self.prior
        entries = {"log_likelihood": self.fit.log_likelihood, "schema": self.design.schema.to_dict()}
        if self.sample is not None:
            entries |= asdict(self.sample.holdout.streams)
        arrays = {name: getattr(self.design, name) for name in _DESIGN}
        arrays |= {"mean": law.mean, "root": law.root, "prior_mean": prior.mean, "prior_scales": prior.scales}
        return entries | self.source, {_ARRAYS: pack_arrays(arrays)}

    @classmethod
    def restore(cls, saved: SavedFolder) -> Self:
        record, arrays = saved.certificate, saved.arrays(_ARRAYS)
        model = Regression(**{field.name: record[field.name] for field in fields(Regression)})
        kinds: dict[str, type[Result]] = {
            "risk_certificate": RiskCertificate,
            "divergence_certificate": DivergenceCertificate,
        }
        return cls(
            model,
            Design(Schema.from_dict(record["schema"]), model.intercept, *(arrays[name] for name in _DESIGN)),
            GaussianFit(
                Gaussian(arrays["mean"], arrays["root"]), record["log_likelihood"], record["converged"]
            ),
            Gaussian.independent(arrays["prior_mean"], arrays["prior_scales"]),
            record["rows"],
            tuple(record["classes"]),
            sample=None,
            issued={name: kind.from_dict(record[name]) for name, kind in kinds.items() if name in record},
            source={name: record[name] for name in ("target", "reading") if name in record},
        )


def _check_size(schema: Schema, rows: int, features: int) -> None:
    widest = max(schema.columns, key=lambda column: len(column.levels))
    if len(widest.levels) > min(MAX_PARAMETERS, max(50, 0.9 * rows)):
        raise InputError(
            f"Column {widest.name!r} has too many levels for each to get a coefficient, like an id or free "
            "text: drop it (--drop on the command line), or pool its rare levels."
        )
    if features > MAX_PARAMETERS or rows * features > MAX_CELLS:
        raise InputError(
            f"X gives {features:,} coefficients on {rows:,} rows, but the limits are {MAX_PARAMETERS:,} "
            f"coefficients and {MAX_CELLS:,} rows times coefficients: use fewer columns, levels or rows."
        )


def _check_options(family: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None and option not in family_named(family).options:
            owners = [name for name in FAMILY_NAMES if option in family_named(name).options]
            raise InputError(f"{option} belongs to the {' or '.join(owners)} family, not to {family!r}.")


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
    model = Regression(
        check_choice(family, FAMILY_NAMES, "family"),
        check_temperature(temperature),
        check_range(prior_scale, "prior_scale", 1e-12, 1e12),
        bool(intercept),
        bool(standardize),
        check_choice(covariance, COVARIANCES, "covariance"),
        None if noise is None else check_scale(noise, "noise"),
    )
    _check_options(family, noise=noise)
    if X is None or y is None:
        raise InputError("A regression needs both X and y.")
    count = same_rows(X=X, y=y, groups=groups)
    outcomes, classes = model.outcome.read(single_column(y))
    frame = as_frame(X, "X")
    schema = Schema.fit(frame, MAX_PARAMETERS + 1)
    _check_size(schema, count, sum(max(1, len(column.levels) - model.intercept) for column in schema.columns))
    sample = FittedData(encode(schema, frame), outcomes, group_codes(groups), Streams.of(rng).seed)
    design = Design.fit(schema, sample.values, slice(None), model.intercept, model.standardize)
    rows = sample.rows(design)
    return TemperedPosterior(model, design, model.fit(rows), model.prior(rows), count, classes, sample)
