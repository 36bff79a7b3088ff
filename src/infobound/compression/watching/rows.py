"""New rows, read as the fitted ones were, with the winner's output for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from infobound.compression.watching.marks import row_hashes, share_met
from infobound.compression.watching.reference import Coding, Expectation
from infobound.data.checks import Array, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.schema import Column
from infobound.data.streams import Seed
from infobound.decoders.targets import label_frame
from infobound.dependence.review import review_rows
from infobound.files.fitted import fitted_rows

if TYPE_CHECKING:
    from infobound.compression.result import Compression


def columns_read(result: "Compression", more: Sequence[Column] = ()) -> list[Column]:
    """The winner's columns and some more, in the order in which they were fitted."""
    wanted = {column.name: column for column in (*result.family.schema.only(result.columns), *more)}
    return [wanted[name] for name in result.inputs if name in wanted]


@dataclass(frozen=True)
class NewRows:
    result: "Compression"
    frame: pd.DataFrame
    variables: pd.DataFrame
    """The codes, as a decoder takes them."""
    output: Coding | None
    """None if the result holds no predictions."""
    labels: pd.DataFrame | None
    holdout: Holdout

    @classmethod
    def read(
        cls,
        result: "Compression",
        X: Any,
        y: Any,
        *,
        more: Sequence[Column] = (),
        groups: Any,
        weights: Any,
        independent: bool,
        allow_changes: bool,
        rng: Seed,
    ) -> Self:
        selection, family, name = result.selection, result.family, str(result.selection.winner())
        needs = {"groups": selection.grouped, "weights": selection.sampling.weight_cap is not None}
        for argument, given in (("groups", groups), ("weights", weights)):
            if needs[argument] and given is None:
                raise InputError(
                    f"This result was certified with {argument}, so the new rows need their {argument} too."
                )
        rows = same_rows(X=X, y=y, groups=groups, weights=weights)
        frame = fitted_rows(X, columns_read(result, more), result.inputs, result.reading, allow_changes)
        if share := share_met(
            result.details[name]["marks"], row_hashes(frame, family.schema, result.columns)
        ):
            raise InputError(
                f"These rows include about {share:.0%} of those that the code was fitted on, which "
                "would flatter it: use new rows only."
            )
        codes, predictions = family.encode_and_predict(frame, name)
        variables = family.variables(name, codes)
        output = None if predictions is None else Coding(predictions, codes if codes.ndim == 1 else None)
        own_label = family.schema.match(frame) if result.label.name is None else None
        labels = own_label if y is None else label_frame(result.label.respelled(y))
        holdout = Holdout.of(rows, rng, variables, labels, groups=groups, weights=weights)
        if labels is not None:
            read = None if y is None else frame
            sampling = review_rows(read, labels, holdout.groups, independent=independent, unit=selection.unit)
            holdout = replace(holdout, sampling=sampling)
        return cls(result, frame, variables, output, labels, holdout)

    @property
    def name(self) -> str:
        return str(self.result.chosen)

    @property
    def expectation(self) -> Expectation | None:
        return self.result.reference.expectations[self.name] if self.result.reference else None

    @cached_property
    def y(self) -> Array:
        """Of a label that is no vector: each row's class number or number."""
        assert self.labels is not None
        return self.result.label.values(self.labels)

    @cached_property
    def levels(self) -> Array:
        """The label as the saved decoders read it."""
        return self.result.reference.levels(self.y) if self.result.reference else self.y
