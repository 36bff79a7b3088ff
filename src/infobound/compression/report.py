"""The report of `compress`: what was found, in words and tiers, and then the proof."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from infobound.compression.families.tiers import TierSums
from infobound.compression.watching.comparison import Comparison, interval_text, tier_heading, tier_names
from infobound.compression.watching.reference import Expectation
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.results.page import Percent, Section, cell_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from infobound.compression.result import Compression

_LONGEST_SQL = 20_000
_CURVES = 3
_MOST_DRAWN_RULES = 12


@dataclass(frozen=True)
class _Tiers:
    """One certified candidate, on the test rows."""

    result: "Compression"
    name: str
    expectation: Expectation

    @property
    def sums(self) -> TierSums:
        return self.expectation.tiers

    @property
    def rates(self) -> bool:
        return self.result.label.kind == "class"

    @property
    def ordered(self) -> bool:
        """Whether the tiers can be ranked by one figure."""
        return len(self.result.label.classes) <= 2

    @property
    def overall(self) -> float:
        return float(self.sums.outcomes.sum() / max(self.sums.mass.sum(), 1e-300))

    def shown(self, value: float | None) -> float | None:
        return value if value is None else Percent(value) if self.rates else float(value)

    @property
    def order(self) -> Array:
        """The tiers that have rows, from the highest prediction down."""
        filled = np.flatnonzero(self.sums.mass > 0)
        return filled[np.argsort(-self.sums.predicted[filled] / self.sums.mass[filled], kind="stable")]

    @property
    def gains(self) -> tuple[Array, Array] | None:
        """None unless the outcome is something of which tiers hold shares."""
        outcomes = self.sums.outcomes[self.order]
        if not self.ordered or self.result.label.is_date or outcomes.min(initial=0) < 0 or not outcomes.any():
            return None
        return np.cumsum(self.sums.shares[self.order]), np.cumsum(outcomes) / outcomes.sum()

    @property
    def reached(self) -> str:
        label = self.result.label
        return f"all “{label.classes[-1]}” cases" if self.rates else f"the total {label.name}"

    def range_in_words(self) -> str:
        means = self.sums.means[self.order]
        low, high, overall = (
            cell_text(self.shown(each)) for each in (means.min(), means.max(), self.overall)
        )
        if not self.ordered:
            return f"The predicted class is right in {low} to {high} of the rows, depending on the tier."
        return (
            f"The {self.result.label.measure} runs from {low} in the lowest tier to {high} in the highest, "
            f"and is {overall} overall."
        )

    def gains_in_words(self) -> str:
        if self.gains is None or len(self.order) < 2:
            return ""
        rows, outcome = self.gains
        at = int(np.abs(rows[:-1] - 0.2).argmin())
        top = "The highest tier has" if at == 0 else f"The highest {at + 1} tiers have"
        return f"{top} {rows[at]:.0%} of the rows and {outcome[at]:.0%} of {self.reached}."

    def section(self, title: str) -> Section:
        decoder, label, details = self.expectation.decoder, self.result.label, self.result.details[self.name]
        tiers = self.sums.against(self.sums, tier_names(decoder, label), self.rates)
        heading = tier_heading(decoder)
        parts = details.get("parts", ()) if heading == "tier" else ()
        has_rules = any("rule" in part for part in parts)

        def row(at: int) -> dict[str, Any]:
            tier, part = tiers[at], parts[at] if parts else {}
            lift = tier["actual"] / self.overall if self.gains and tier["actual"] is not None else None
            return {
                heading: tier["tier"],
                "share": Percent(tier["share"]),
                **({"class": part["class"]} if "class" in part and not self.ordered else {}),
                "rate" if self.rates else "mean": self.shown(tier["actual"]),
                "95% interval": interval_text(self.shown(tier["low"]), self.shown(tier["high"])),
                **({"lift": lift and round(lift, 2)} if self.gains else {}),
                **(
                    {"next": f"{part['next class']} ({cell_text(self.shown(part['next rate']))})"}
                    if "next class" in part
                    else {}
                ),
                **{key: part[key] for key in ("rule", "sets it apart") if key in part},
            }

        def plot() -> "Figure":
            from infobound.results.plots.tiers import rule_bars, tier_bars

            if has_rules and len(parts) <= _MOST_DRAWN_RULES:
                rules = [part["rule"] for part in parts]
                return rule_bars(tiers, rules, self.overall, label.measure, self.rates)
            return tier_bars(tiers, self.overall, heading, label.measure, self.rates)

        text = f"The {label.measure} on {int(self.sums.rows.sum()):,} test rows, which nothing was fitted on."
        text += " Rows are banded here by what the code predicts for them." * (heading != "tier")
        text += " Lift compares a tier with all rows." * bool(self.gains)
        text += " A row takes the first rule that it meets." * has_rules
        text += " A trait's two figures are its share in the tier and in all rows." * bool(
            parts and not has_rules
        )
        return Section(title, text, [*map(row, range(len(tiers)))], plot, file="tiers.png", leads=True)


def _tiers(result: "Compression", names: Sequence[Any]) -> list[_Tiers]:
    expectations = result.reference.expectations if result.reference else {}
    found = [
        _Tiers(result, str(name), expectations[str(name)]) for name in names if str(name) in expectations
    ]
    return [each for each in found if each.sums.mass.any()]


def _gains(shown: Sequence[_Tiers], text: str) -> list[Section]:
    curves = {each.name: each.gains for each in shown if each.gains}

    def plot() -> "Figure":
        from infobound.results.plots.tiers import gains_chart

        return gains_chart(curves, f"share of {shown[0].reached}")

    return [Section("Gains", text, figure=plot, file="gains.png", leads=True)] if curves else []


def _trade_off(result: "Compression") -> list[Section]:
    """For a menu that bounds each code's share and its gap."""
    selection = result.selection
    metrics = [each.metric for each in selection.requirements[1:]]
    if not {"gap", "share"} <= set(metrics):
        return []

    def plot() -> "Figure":
        from infobound.results.plots.information import gap_figure

        codes: dict[float, list[tuple[float, float]]] = {}
        for each in selection.candidates:
            if each.passed:
                bounds = dict(zip(metrics, each.other_bounds, strict=True))
                codes.setdefault(each.cost, []).append((bounds["gap"], bounds["share"]))
        return gap_figure(codes, selection.cost_name)

    return [Section("What hiding costs", figure=plot, file="gap.png", leads=True)]


def _quality_in_words(result: "Compression", name: str) -> str:
    figure, value = next(iter(result.details[name]["quality"].items()))
    full = result.baseline.get(figure)
    beside = "" if full is None else f", against {cell_text(float(f'{full:.3g}'))} without compression"
    return f"The {figure} is {cell_text(float(f'{value:.3g}'))}{beside}."


def _example(result: "Compression") -> _Tiers | None:
    """From a menu: the smallest code whose bound is near the highest."""
    bounds = {each.name: each.lower or 0 for each in result.selection.candidates if each.passed}
    near = [name for name, bound in bounds.items() if bound >= 0.9 * max(bounds.values())]
    return next(iter(_tiers(result, near)), None)


def _latest(tiers: _Tiers) -> Comparison | None:
    latest = tiers.expectation.latest
    return Comparison.of(latest, tiers.expectation, tiers.result.label) if latest else None


def opening(result: "Compression") -> str:
    """What was found, for a reader who needs no proof. Empty for a result that has no tiers."""
    if result.chosen is None:
        if (example := _example(result)) is None:
            return ""
        return (
            f"No requirement was set, so here are {len(result.certified)} codes to choose from. The "
            f"smallest that keeps nearly as much as any is {example.name}. {example.range_in_words()} "
            f"{_quality_in_words(result, example.name)}"
        )
    for tiers in _tiers(result, [result.chosen]):
        kept = " and ".join(str(each) for each in result.selection.requirements if each.binding)
        leads = {str(each.name): each.lead for each in result.selection.candidates}
        lead = leads[tiers.name] or f"{tiers.name!r} keeps"
        found = [tiers.range_in_words(), tiers.gains_in_words(), _quality_in_words(result, tiers.name)]
        drift = latest.furthest() if (latest := _latest(tiers)) else ""
        paragraphs = [
            f"{lead[0].upper()}{lead[1:]} {kept}. That is certified, on the terms given below.",
            " ".join(filter(None, found)),
            drift
            and f"The latest rows differ from the earlier ones, which the certificate is about. {drift}",
        ]
        return "\n\n".join(filter(None, paragraphs))
    return ""


def _menu(result: "Compression") -> list[Section]:
    offered, example = _tiers(result, result.certified), _example(result)
    if example is None:
        return []
    outcomes = {str(each.name): each for each in result.selection.candidates}
    bounded = result.selection.requirements[1:]

    def bounds(name: str) -> dict[str, str]:
        pairs = zip(bounded, outcomes[name].other_bounds, strict=True)
        return {
            f"{each.column} at {'most' if each.ceiling else 'least'}": each.amount(bound)
            for each, bound in pairs
        }

    def row(tiers: _Tiers) -> dict[str, Any]:
        means = [cell_text(tiers.shown(each)) for each in tiers.sums.means[tiers.order[::-1]]]
        return {
            "code": tiers.name,
            **bounds(tiers.name),
            **{
                figure: float(f"{value:.3g}")
                for figure, value in result.details[tiers.name]["quality"].items()
            },
            f"{result.label.measure} by tier": ", ".join(
                means if len(means) <= 8 else [*means[:3], "…", *means[-3:]]
            ),
        }

    text = "A share is of what the uncompressed model knows. The bounds are certified, and the rest is not."
    compared = list({each.name: each for each in (example, offered[0], offered[-1])}.values())[:_CURVES]
    return [
        Section("The menu", text, [*map(row, offered)], leads=True),
        *_trade_off(result),
        example.section(f"For example: {example.name}"),
        *_gains(compared, ""),
    ]


def _sql(result: "Compression") -> list[Section]:
    if not result.family.has_sql:
        return []
    try:
        sql = result.to_sql()
    except InputError as error:
        return [Section("As SQL", str(error))]
    if len(sql) <= _LONGEST_SQL:
        return [Section("As SQL, for SQLite", code=sql)]
    return [
        Section("As SQL", f"It is too long to show: see to_sql(), or {result.by}.sql in the saved folder.")
    ]


def sections(result: "Compression") -> list[Section]:
    plane, candidates = result.selection.plane_section(), result.selection.candidate_section(front_only=True)
    remarked = [{**row, **result.family.remarks(row["candidate"])} for row in candidates.table]
    proof = [plane, replace(candidates, table=remarked)]
    if result.chosen is None:
        return [*_menu(result), *proof]
    name = str(result.chosen)
    details, own = result.details[name], result.family.sections(name)
    found = []
    for tiers in (with_tiers := _tiers(result, [name])):
        found += [tiers.section("The tiers"), *_gains([tiers], tiers.gains_in_words())]
        found += [latest.section("The tiers on the latest rows")] if (latest := _latest(tiers)) else []
    if "parts" not in details and details.get("summary"):
        found.insert(0, Section(f"The code: {name}", details["summary"]))
    found += own
    if "parts" in details and not (with_tiers and with_tiers[0].expectation.decoder.cuts is None):
        parts = [{**part, "share": Percent(part["share"])} for part in details["parts"]]
        found.append(Section(f"The code: {name}", details.get("summary", ""), parts))
    figures = [
        Section("On held-out rows (not certified)", table=result.quality.reset_index().to_dict("records"))
    ]
    if "latest" in details:
        figures.append(Section("Information on the latest rows (not certified)", table=details["latest"]))
    return [*(replace(each, leads=bool(with_tiers)) for each in found), *figures, *proof, *_sql(result)]
