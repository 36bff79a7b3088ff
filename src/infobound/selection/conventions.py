"""What scikit-learn expects of both `Compressor` and `CertifiedSearch`."""

from typing import Any

from infobound.data.checks import as_array
from infobound.data.errors import InputError


def row_indexable(data: Any, name: str) -> Any:
    """In a form from which rows can be taken, and otherwise unchanged."""
    if hasattr(data, "tocsr"):
        return data.tocsr()
    as_it_is = data is None or (hasattr(data, "__getitem__") and not hasattr(data, "detach"))
    return data if as_it_is else as_array(data, name)


def check_input_features(estimator: Any, input_features: Any) -> None:
    """The argument of ``get_feature_names_out``. An estimator of texts has no number of columns."""
    count = getattr(estimator, "n_features_in_", None)
    if input_features is not None and count is not None and len(input_features) != count:
        raise InputError(f"input_features should have length equal to the {count} fitted columns.")
