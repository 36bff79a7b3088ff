"""A regression's posterior in a saved folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from infobound.bayes.certificates import Certificate, DivergenceCertificate, RiskCertificate
from infobound.bayes.design import Design
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.glm import Fit
from infobound.bayes.posterior import TemperedPosterior
from infobound.bayes.regression import Regression
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder, check_free, pack_arrays, write_folder
from infobound.results.page import Section, render

_ARRAYS = "posterior.npz"
_DESIGN = ("source", "level", "fill", "centre", "scale", "origin")


def _page(posterior: TemperedPosterior, extra: Sequence[Section]) -> str:
    sections = [Section("The posterior", posterior.statement), *extra, *posterior.sections()]
    if divergence := posterior.issued.get("divergence"):
        text = "\n\n".join([divergence.statement, *divergence.assumptions[:2]])
        sections.insert(0, Section("The divergence certificate", text))
    if risk := posterior.issued.get("risk"):
        return render("Tempered posterior", risk.statement, sections, risk.assumptions)
    return render("Tempered posterior", "There are too few independent rows for a certificate.", sections)


def save(
    posterior: TemperedPosterior,
    folder: str | Path,
    force: bool,
    details: dict[str, Any] | None = None,
    sections: Sequence[Section] = (),
) -> None:
    """``details`` join certificate.json, and ``sections`` the report."""
    check_free(folder, force)
    sample, law, prior = posterior.sample, posterior.fit.law, posterior.prior
    if "risk" not in posterior.issued:
        with suppress(InputError):  # with too few rows or groups, the fit is still worth keeping
            posterior.risk_certificate()
    record = {
        "kind": "posterior",
        **posterior.to_dict(),
        "log_likelihood": posterior.fit.log_likelihood,
        "schema": posterior.design.schema.to_dict(),
        **({"seed": sample.seed, "data_hash": sample.streams.data_hash} if sample else {}),
        **(details or {}),
    }
    arrays = {name: getattr(posterior.design, name) for name in _DESIGN}
    arrays |= {"mean": law.mean, "root": law.root, "prior_mean": prior.mean, "prior_scales": prior.scales}
    files = {_ARRAYS: pack_arrays(arrays), "report.html": _page(posterior, sections).encode()}
    write_folder(folder, record, files, force=force)


def load(saved: SavedFolder) -> TemperedPosterior:
    record, arrays = saved.certificate, saved.arrays(_ARRAYS)
    model = Regression(**{field.name: record[field.name] for field in fields(Regression)})
    kinds: list[type[Certificate]] = [RiskCertificate, DivergenceCertificate]
    return TemperedPosterior(
        model,
        Design(Schema.from_dict(record["schema"]), model.intercept, *(arrays[name] for name in _DESIGN)),
        Fit(Gaussian(arrays["mean"], arrays["root"]), record["log_likelihood"], record["converged"]),
        Gaussian.independent(arrays["prior_mean"], arrays["prior_scales"]),
        record["rows"],
        tuple(record["classes"]),
        sample=None,
        issued={
            c.kind: c.from_dict(record[key]) for c in kinds if (key := f"{c.kind}_certificate") in record
        },
    )
