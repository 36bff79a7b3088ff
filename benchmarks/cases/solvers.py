"""The information bottleneck on a joint table of ten columns."""

from functools import partial

import numpy as np

import infobound as ib
from benchmarks.cases.base import Call
from benchmarks.cases.synthetic import joint, word_counts

BETAS = np.geomspace(1, 100, 100)


def curve_plot(n):
    curve = ib.bottleneck_curve(joint(n), BETAS, n_clusters=16)
    return lambda: (curve.encoder(50), curve.plot().savefig("curve.png"))


def bottleneck(n):
    rows = joint(n)
    return lambda: ib.InformationBottleneck(10, n_clusters=16).fit(rows).transform(rows)


def sequential(n):
    counts = word_counts(n)

    def cluster():
        solver = ib.SequentialIB(16)
        return solver.fit_predict(counts), solver.predict(counts)

    return cluster


def agglomerative(n):
    rows = joint(n)
    return lambda: ib.AgglomerativeIB(16).fit(rows).cut(4)


CASES = [
    Call("bottleneck_curve", "", 200, lambda n: partial(ib.bottleneck_curve, joint(n), BETAS, n_clusters=16)),
    Call("Curve.plot", "", 200, curve_plot, also="Curve.encoder"),
    Call("solve_floor", "", 200, lambda n: partial(ib.solve_floor, joint(n), "40%", n_clusters=16)),
    Call(
        "InformationBottleneck",
        "",
        200,
        bottleneck,
        also="InformationBottleneck.fit InformationBottleneck.transform",
    ),
    Call("AgglomerativeIB", "", 200, agglomerative, also="AgglomerativeIB.fit AgglomerativeIB.cut"),
    Call("SequentialIB", "", 2000, sequential, also="SequentialIB.fit_predict SequentialIB.predict"),
]
