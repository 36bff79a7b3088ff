"""Variational encoders and distilled students, with few epochs and small networks."""

from functools import partial
from tempfile import mkdtemp

import infobound as ib
from benchmarks.cases.base import Call
from benchmarks.cases.synthetic import images, text_model, texts, vectors


def variational(n, **settings):
    return partial(ib.neural.variational_ib, *vectors(n, 32), epochs=3, device="cpu", **settings)


def encode(n):
    menu = variational(2000)()
    return partial(menu.choose(menu.certified[0]).transform, vectors(n, 32)[0])


def jitter(n):
    import torch

    batch = torch.tensor(images(n)[0], dtype=torch.float32)
    return lambda: ib.neural.Jitter()(batch)


def distill(n, student=None, **settings):
    """Each run has an empty cache."""
    teacher, given = text_model(), texts(n)
    return lambda: ib.neural.distill(
        given, teacher=teacher, student=student or teacher, cache=mkdtemp(dir="."), device="cpu", **settings
    )


def fitted_student():
    menu = distill(500, widths=32, rate_weights=0.01)()
    return menu.choose(menu.certified[0])


def embed(n):
    student, given = fitted_student(), texts(n, seed=1)
    return lambda: (student.transform(given), student.model())


CASES = [
    Call("neural.variational_ib", "", 2000, partial(variational, floor="80%")),
    Call("neural.variational_ib", "categorical", 2000, partial(variational, code="categorical")),
    Call("neural.VariationalEncoder.transform", "", 10**4, encode),
    Call("neural.Jitter", "", 1000, jitter),
    Call("neural.distill", "", 200, partial(distill, floor="50%")),
    Call("neural.distill", "static, `min_recall`", 200, partial(distill, student="static", min_recall=0.3)),
    Call("neural.distill", "full mode", 200, partial(distill, mode="full", rate_weights=0.01, epochs=1)),
    Call("neural.Distillation.transform", "", 200, embed, also="neural.Distillation.model"),
]
