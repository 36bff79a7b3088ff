"""`TemperedPosterior`: a fitted regression, with its predictions and certificates."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from infobound.bayes.certificates.base import strict
from infobound.bayes.certificates.divergence import DivergenceCertificate, DivergenceProblem
from infobound.bayes.certificates.held_out import HeldOutCertificate, HeldOutRows
from infobound.bayes.certificates.risk import RiskCertificate
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.models.base import Posterior
from infobound.bayes.models.importance import FEWEST_DRAWS, FitCheck
from infobound.bayes.regression import certify
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.certify import FittedData
from infobound.bayes.regression.design import Design, encoded_blocks
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.rows import feature_blocks
from infobound.data.checks import Array, check_choice, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.schema import Schema, as_text
from infobound.data.streams import Seed
from infobound.files.fitted import fitted_rows
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.results.base import Result
from infobound.results.page import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GIVEN = {"offset": "an offset", "trials": "binomial trials", "weights": "sampling weights"}
_HELD_OUT = "holdout_"
"""Begins the names of the held-out certificates in the record; the metric follows."""
_ARRAYS = "posterior.npz"
_DESIGN = ("source", "level", "fill", "centre", "scale", "origin")


@dataclass(frozen=True, eq=False, repr=False)
class TemperedPosterior(Posterior):
    """A fitted regression, as `tempered_posterior` returns it: a Gaussian over the coefficients.

    `mean` and `covariance` are in the columns' own units. The log of an unknown noise level, or of a negative
    binomial's dispersion, is the last parameter.

    Saving keeps the fit and the latest certificate of each kind, but no data. So a loaded posterior predicts,
    draws and repeats those certificates, but cannot compute new ones.

    Attributes
    ----------
    temperature_reason
        Why an automatic temperature has its value; empty if you fixed it.
    issued
        The latest certificate or check of each kind, by its name in `to_dict`.
    model
        The family and the prior's settings.
    design
        How columns become standardised features.
    fit
        The Gaussian over the coefficients of those features.
    prior
        The prior over the same coefficients.
    sample
        A copy of the fitted rows; None once saved and loaded.
    held_out
        The rows that were set aside, with their predictions; None if there were none, or once loaded.
    source
        For a fit to a file: its "target", the "reading" of its columns, and any "offset_column".
    saved_sampling
        What `sampling` was when the posterior was saved.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = rng.logistic(3 * X[:, 0]) > 0
    >>> ib.tempered_posterior(X, y).save("fit")
    >>> posterior = ib.load("fit")
    >>> posterior.predict([[-3, 0], [3, 0]]).round(1).tolist()
    [0.0, 1.0]
    >>> posterior.risk_certificate().beats_guessing
    True
    """

    kind = "posterior"
    model: Regression
    design: Design
    fit: GaussianFit
    prior: Gaussian
    temperature: float
    temperature_reason: str
    rows: int
    sample: FittedData | None
    issued: dict[str, Result] = field(default_factory=dict)
    source: dict[str, Any] = field(default_factory=dict)
    held_out: HeldOutRows | None = None
    saved_sampling: Sampling = field(default_factory=Sampling)

    @cached_property
    def _unscaling(self) -> Array:
        return self.model.unscaling(self.design)

    @property
    def classes(self) -> tuple[Any, ...]:
        """In order. A multinomial model predicts the chance of each, and a logistic one of the second."""
        return self.model.classes

    @property
    def names(self) -> list[str]:
        return self.model.outcome.coefficient_names(self.design.names) + self.model.outcome.extra_names

    @property
    def mean(self) -> Array:
        return self._unscaling @ self.fit.law.mean

    @property
    def covariance(self) -> Array:
        root = self._unscaling @ self.fit.law.root
        return root @ root.T

    @property
    def elbo(self) -> float:
        return self.temperature * self.fit.log_likelihood - self.fit.law.kl(self.prior)

    @property
    def converged(self) -> bool:
        """Whether the fit reached its optimum. Certificates hold either way."""
        return self.fit.converged

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.fit.law.draw(count, rng) @ self._unscaling.T

    def _pointwise(self, theta: Array) -> Array:
        rows, values, start = self._data().rows(self.design), np.empty((len(theta), self.rows)), 0
        points = np.linalg.solve(self._unscaling, theta.T).T
        for features, block in rows:
            for row, point in zip(values[:, start : start + len(block)], points, strict=True):
                row[:] = self.model.outcome.at(point, features, block)[0]
            start += len(block)
        values += self.model.outcome.constants(rows.outcomes)
        return values

    @property
    def _powers(self) -> Array | None:
        if self.sample is None:
            return None
        return np.full(self.rows, self.temperature) * self.sample.outcomes.normalised().weights

    def _predicted(
        self, X: Any, offset: Any, allow_changes: bool, summary: Callable[[Array, Array], Any]
    ) -> list[Any]:
        """``summary`` of the mean and variance of η, for each block of rows."""
        family, schema = self.model.outcome, self.design.schema
        frame = fitted_rows(X, schema.columns, schema.names, self.source.get("reading"), allow_changes)
        if offset is None and "offset" in self.model.given:
            raise InputError("The model was fitted with an offset: pass the new rows' offset, or 0 for none.")
        if offset is not None and "offset" not in self.model.given:
            raise InputError("The model was fitted without an offset, so it cannot take one.")
        if len(frame) and not isinstance(offset, Real | None):
            same_rows(X=X, offset=offset)
        offsets, start, parts = family.read_offset(0 if offset is None else offset, len(frame)), 0, []
        encoded = encoded_blocks(schema, frame)
        blocks = (features for values in encoded for features in feature_blocks(self.design, values))
        for features in blocks if len(frame) else [np.empty((self.design.size, 0))]:
            eta, variance = family.predictor(self.fit.law, features)
            parts.append(summary(eta + offsets[start : start + features.shape[1]], variance))
            start += features.shape[1]
        return parts

    def predictor(self, X: Any, *, offset: Any = None, allow_changes: bool = False) -> tuple[Array, Array]:
        """Give the law of each row's linear predictor, which is Gaussian.

        Parameters
        ----------
        X
            Rows with the fitted columns, which are matched by name if they have names.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        tuple of two arrays
            The means and the variances. A multinomial model has a predictor for each class but the first, so
            a row gets a vector and a covariance matrix.
        """
        means, variances = zip(
            *self._predicted(X, offset, allow_changes, lambda eta, variance: (eta.T, variance.T)), strict=True
        )
        return np.concatenate(means), np.concatenate(variances)

    def predict(self, X: Any, *, offset: Any = None, allow_changes: bool = False) -> Array:
        """Predict each row's outcome, averaged over the posterior.

        A level that was never fitted counts as the reference level. A gap in a column that had none counts as
        its mean, or as its reference level.

        Parameters
        ----------
        X
            Rows with the fitted columns, which are matched by name if they have names.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        array
            The mean of a number or a count. For the logistic family, the chance of ``classes[1]``, or of a
            success in one trial. For the multinomial, a column of chances for each of `classes`.
        """
        return np.concatenate(self._predicted(X, offset, allow_changes, self.model.outcome.mean))

    def predict_interval(
        self, X: Any, level: float = 0.95, *, offset: Any = None, allow_changes: bool = False
    ) -> Array:
        """Give a central credible interval for each row's *mean* outcome or chance; not for the outcome.

        Parameters
        ----------
        X
            Rows with the fitted columns, which are matched by name if they have names.
        level
            The share of the posterior inside the interval.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        array
            Shaped as `predict` gives it, with a last axis for the two ends.
        """
        interval = partial(self.model.outcome.interval, tail=(1 - check_fraction(level, "level")) / 2)
        return np.concatenate(self._predicted(X, offset, allow_changes, interval))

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
        """Check the Gaussian against the exact tempered posterior, by importance sampling.

        Parameters
        ----------
        draws
            How many draws to weigh; at least 100.
        rng
            The seed: a whole number or a NumPy generator. None draws one from the operating system.

        Returns
        -------
        FitCheck
            Pareto k, and the exact posterior's moments as the draws estimate them.
        """
        points = self.fit.law.draw(draws, self._generator(draws, rng, FEWEST_DRAWS))
        fitted = self.temperature * self.model.outcome.log_likelihoods(self._data().rows(self.design), points)
        log_weights = fitted + self.prior.log_density(points) - self.fit.law.log_density(points)
        check = self.issued["fit_check"] = FitCheck.of(points @ self._unscaling.T, log_weights)
        return check

    def holdout_certificate(
        self, delta: float = 0.05, *, metric: str | None = None, unit: str = "nats"
    ) -> HeldOutCertificate:
        """Bound what `predict` achieves on new rows, whether or not the model is right.

        It needs a fit with ``holdout``, and independent rows or groups. The bound is about this very fit, so
        do not refit on all rows afterwards. With ``weights`` it is about the weighted population, with no
        weight above the largest among the fitted rows.

        Parameters
        ----------
        delta
            The largest chance that this one bound is false. To rely on m at once, divide it by m.
        metric
            By default "error" for classes, and otherwise "log-loss".

            - "error", from above. For classes, the error rate of the likeliest, with a tie going to the first
              of `classes`. With ``trials``, the share of a row's trials that the likelier result misjudges.
              For numbers and counts, the absolute error, capped near the distance from the median that covers
              99% of the fitted outcomes; a mean often loses to the median on this.
            - "auc", from below, for two classes.
            - "log-loss", from below: the fall in log loss from the base rate, which is at most the
              information that the prediction holds about the outcome. For classes the chances may be blended
              with the base rate, and otherwise the best forecast made from the prediction is scored. So it
              does not show that `predict` is calibrated.
        unit
            "nats" or "bits", for a fall in log loss.

        Returns
        -------
        HeldOutCertificate
            The bound, beside what guessing achieves.
        """
        held, chosen = self.held_out, metric or ("error" if self.classes else "log-loss")
        if held is None and not any(name.startswith(_HELD_OUT) for name in self.issued):
            raise InputError("No rows were set aside: fit with holdout=0.3, or use risk_certificate.")

        def compute() -> HeldOutCertificate:
            self._data()
            assert held is not None
            return held.certificate(chosen, delta, unit)

        return self._issue(f"{_HELD_OUT}{chosen}", compute, {"delta": delta, "unit": unit})

    def risk_certificate(
        self, delta: float = 0.05, *, loss: str | None = None, scale: float | None = None
    ) -> RiskCertificate:
        """Bound the loss on a new row, averaged over draws from this posterior. The model may be wrong.

        The bound is about neither one draw nor `predict`. But for two classes, the Brier score of `predict`
        is at most the "brier" bound, and its error rate at most twice the "zero-one" bound.

        The rows, or groups, must be independent. A random third of them builds a reference prior, and the
        loss is measured on the rest. A row with a level, a gap or a class that the third lacks counts as the
        largest loss, so pool very rare levels beforehand. The bound is unweighted, even if the fit has
        ``weights``.

        Parameters
        ----------
        delta
            The largest chance that the guarantee is false.
        loss
            For classes "zero-one" (the default), or with the logistic family "brier"; with ``trials``, a
            row's loss is the mean over them. For numbers and counts "absolute": the error of a draw's mean,
            capped at ``scale``.
        scale
            That cap, which you must choose without looking at the outcomes. By default it is about the
            distance from the median that covers 99% of them, and the bound pays for that look.

        Returns
        -------
        RiskCertificate
            The bound, beside what guessing achieves.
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
        outcome = f" for the chance of {as_text(self.classes[1])!r}" if len(self.classes) == 2 else ""
        outcome += f" with {' and '.join(_GIVEN[name] for name in model.given)}" * bool(model.given)
        description = f"{method} posterior of a {model.outcome.title} regression{outcome}"
        return self._sentence(description)

    @property
    def legend(self) -> list[str]:
        lines = [self.temperature_reason] if self.temperature_reason else []
        if len(self.classes) > 2:
            lines.append(f"Each class is compared with {as_text(self.classes[0])!r}.")
        if constant := [repr(self.design.schema.names[position]) for position in self.design.left_out]:
            lines.append(f"Left out, as constant beside the intercept: {', '.join(constant)}.")
        if references := self.design.references:
            lines.append(f"Reference levels: {'; '.join(references)}.")
        return lines

    @property
    def sampling(self) -> Sampling:
        """What the check for dependent rows found."""
        return self.saved_sampling if self.sample is None else self.sample.sampling

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.sampling.withheld:
            notes.append(
                f"The intervals may be too narrow and nothing is certified, because {self.sampling.withheld}"
            )
        if self.sampling.left_out is not None:
            notes.append("The rows are in time order and neighbours are alike, which the intervals ignore.")
        if self.model.covariance == "diagonal":
            notes.append("Mean-field intervals are too narrow where columns are correlated.")
        if self.sampling.grouped and not self.temperature_reason:
            notes.append(
                "At a fixed temperature the intervals treat rows as independent. "
                "The risk certificate allows for the groups."
            )
        if not self.converged:
            notes.append("The fit stopped short of its optimum. Certificates hold for it as it is.")
        return notes

    def _findings(self) -> dict[str, Result]:
        """What was issued, with the default certificates if they were not asked for."""
        if self.held_out is not None:
            asked = any(name.startswith(_HELD_OUT) for name in self.issued)
            for metric in () if asked else self.held_out.offered:
                self.holdout_certificate(metric=metric)
        elif "risk_certificate" not in self.issued:
            with suppress(InputError):  # with too few rows or groups, the fit is still worth keeping
                self.risk_certificate()
        return self.issued

    def plot(self) -> "Figure":
        """Draw the 25 largest effects, each with 95% of the posterior. They are associations, not causes.

        With ``standardize``, a number's effect is that of one standard deviation.

        Returns
        -------
        matplotlib.figure.Figure
            The change in the linear predictor for each number and level.
        """
        from infobound.results.plots.posterior import effects_figure

        family, law, size = self.model.outcome, self.fit.law, self.design.size
        part = np.flatnonzero(np.arange(family.predictors * size) % size >= self.model.intercept)
        names, axis = np.take(self.names, part).tolist(), f"Change in {family.effect}"
        return effects_figure(names, law.mean[part], law.scales[part], axis)

    def sections(self) -> list[Section]:
        step = "one standard deviation of a number" if self.model.standardize else "one unit of a number"
        text = f"The effect of {step}, or of a level, with 95% of the posterior. These are associations."
        has_effects = self.design.size > self.model.intercept
        effects = [Section("Largest effects", text, figure=self.plot)] if has_effects else []
        found = self._findings().values()
        findings = [Section(each.title, "\n\n".join([each.statement, *each.assumptions()])) for each in found]
        return [*findings, *effects, *super().sections()]

    def record(self) -> dict[str, Any]:
        classes = [label if isinstance(label, int | float) else as_text(label) for label in self.classes]
        described: dict[str, Any] = {"rows": self.rows, "classes": classes, "converged": self.converged}
        described["sampling"] = asdict(self.sampling)
        described |= {"temperature": self.temperature, "temperature_reason": self.temperature_reason}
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
        settings = {field.name: record[field.name] for field in fields(Regression) if field.name in record}
        settings["classes"], settings["given"] = tuple(record["classes"]), tuple(record.get("given", ()))
        model = Regression(**settings)
        kinds: dict[str, type[Result]] = {
            **{name: HeldOutCertificate for name in record if name.startswith(_HELD_OUT)},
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
            record["temperature"],
            record.get("temperature_reason", ""),
            record["rows"],
            sample=None,
            saved_sampling=Sampling.of_record(record),
            issued={name: kind.from_dict(record[name]) for name, kind in kinds.items() if name in record},
            source={name: record[name] for name in ("target", "reading", "offset_column") if name in record},
        )
