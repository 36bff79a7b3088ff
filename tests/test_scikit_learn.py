"""scikit-learn's own checks, on the two estimators that end in a certificate.

The checks fit 10 to 100 rows, often with random labels, and then transform. No useful level can be certified
from such rows, and `transform` refuses without a certificate. So the estimators here ask for next to nothing,
at a high δ. A check for which even that is too much runs again on rows drawn from its table.
"""

import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import infobound as ib

LENIENT = {"floor": None, "delta": 0.9, "independent": True}
COMPRESSORS = [
    *(ib.Compressor(by, min_accuracy=0.01, **LENIENT) for by in ("segments", "columns", "rules", "bytes")),
    ib.Compressor("scorecard", within={"mae": 100}, target_type="numeric", **LENIENT),
]
CLUSTERS = KMeans(n_init=1, random_state=0)
SEARCH = ib.CertifiedSearch(CLUSTERS, {"n_clusters": [2, 3]}, floor=1e-6, delta=0.99, independent=True)

TOO_FEW_ROWS = [
    "check_dict_unchanged",
    "check_estimators_dtypes",
    "check_estimators_nan_inf",
    "check_f_contiguous_array_estimator",
    "check_fit2d_predict1d",
    "check_fit_score_takes_y",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in_after_fitting",
]


def expected_failures(estimator):
    if isinstance(estimator, ib.CertifiedSearch):
        return {
            **dict.fromkeys(TOO_FEW_ROWS, "No information can be certified, so transform refuses."),
            "check_dtype_object": "As above; and a TypeError of every candidate is reported as InputError.",
            "check_complex_data": "A complex label is refused, in other words than the check looks for.",
            "check_fit2d_1sample": "One row is refused, in other words than the check looks for.",
        }
    of_vectors = {
        "check_dtype_object": "A dict among the numbers raises InputError, which is no TypeError.",
        "check_estimators_nan_inf": "Such values are refused, in other words than the check looks for.",
    }
    one_column = {"check_fit1d": "An X of one dimension is taken as one column, as compress takes it."}
    return one_column | (of_vectors if estimator.by == "bytes" else {})


# From scikit-learn 1.8 on, a declared check that passes can be made an error.
STRICT = {"xfail_strict": True}
if "xfail_strict" not in inspect.signature(estimator_checks.parametrize_with_checks).parameters:
    STRICT = {}


checks_of = partial(
    estimator_checks.parametrize_with_checks, expected_failed_checks=expected_failures, **STRICT
)


@checks_of(COMPRESSORS[:2])
def test_conventions(estimator, check):
    check(estimator)


# Not strict: whether a few random rows certify anything is luck, and they vary with scikit-learn's version.
@estimator_checks.parametrize_with_checks([SEARCH], expected_failed_checks=expected_failures)
def test_conventions_of_a_search(estimator, check):
    check(estimator)


@pytest.mark.long
@checks_of(COMPRESSORS[2:])
def test_conventions_with_the_other_codes(estimator, check):
    check(estimator)


class ResamplingSearch(ib.CertifiedSearch):
    """Takes the table as the population and draws enough rows from it, so its certificate is true of it."""

    def fit(self, X, y):
        rows = np.random.default_rng(0).integers(len(y), size=1500)
        return super().fit(np.asarray(X)[rows], np.asarray(y)[rows])


RESAMPLING = ResamplingSearch(CLUSTERS, {"n_clusters": [4, 8]}, floor=1e-3, independent=True)


@pytest.mark.parametrize("name", TOO_FEW_ROWS)
def test_the_checks_that_lacked_rows_pass_with_more(name):
    getattr(estimator_checks, name)("CertifiedSearch", clone(RESAMPLING))


@pytest.mark.parametrize("name", ["check_transformer_get_feature_names_out", "check_set_output_transform"])
@pytest.mark.parametrize(
    "estimator", [*COMPRESSORS, RESAMPLING], ids=lambda each: getattr(each, "by", "search")
)
def test_names_of_outputs(estimator, name):
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)


def test_a_search_reports_its_inputs_to_a_pipeline():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    search = ib.CertifiedSearch(CLUSTERS, {"n_clusters": [8]}, floor=0.1)
    assert not hasattr(search, "n_features_in_")
    pipeline = make_pipeline(search).fit(X, X.a > 0)
    assert (pipeline.n_features_in_, list(pipeline.feature_names_in_)) == (2, ["a", "b"])
    assert not hasattr(search.fit(X.to_numpy(), X.a > 0), "feature_names_in_")


@pytest.mark.parametrize("by", ["rules", "scorecard"])
def test_a_constant_code_can_be_applied_and_checked(by):
    X, y = np.zeros((800, 2)), np.random.default_rng(0).random(800) < 0.1
    step = ib.Compressor(by, None, min_accuracy=0.7).fit(X[:400], y[:400])
    assert step.result_.columns == []
    assert step.transform(X[400:]).tolist() == [[0]] * 400
    assert step.result_.check(X[400:], y[400:]).findings[0].verdict == "holds"
