"""A 100-β information-bottleneck curve beside embo, in CPU time on one thread."""

import math
from functools import partial

import embo
import numpy as np

import infobound as ib
from benchmarks.timing import cpu_seconds, data_folder

BETAS = np.linspace(0.5, 50, 100)
SHAPES = [(16, 4), (256, 10), (1024, 20)]
# embo would need a quarter of an hour for the largest uncapped table, so there it solves every 14th β.
SUBSET = slice(5, None, 14)


def random_table(shape, seed):
    return np.random.default_rng(seed).dirichlet(np.ones(math.prod(shape))).reshape(shape)


def embo_objectives(joint, betas, gamma, capped):
    """In nats. embo measures divergences in bits inside exp(), so its β is ours times ln 2."""
    rate, relevance, entropy, _ = embo.InformationBottleneck(
        pxy=joint,
        alpha=gamma,
        minsize=capped,
        minbeta=betas[0] * math.log(2),
        maxbeta=betas[-1] * math.log(2),
        numbeta=len(betas),
        ensure_monotonic_bound=False,
    ).get_bottleneck()
    bits = (1 - gamma) * np.array(entropy) + gamma * np.array(rate) - betas * np.array(relevance)
    return bits * math.log(2)


def compare(joint, gamma, capped):
    cap = min(joint.shape) if capped else None
    ours, curve = cpu_seconds(partial(ib.bottleneck_curve, joint, BETAS, gamma=gamma, n_clusters=cap))
    part = SUBSET if len(joint) > 1000 and not capped else slice(None)
    betas = BETAS[part]
    repeats = 3 if len(joint) < 100 else 1
    theirs, objectives = cpu_seconds(partial(embo_objectives, joint, betas, gamma, capped), repeats)
    theirs *= len(BETAS) / len(betas)
    note = (
        "" if len(betas) == len(BETAS) else f"  (embo timed on {len(betas)} β and scaled; means over those)"
    )
    print(
        f"{joint.shape!s:11} γ={gamma} clusters={cap!s:5} ours {ours:8.4f} s  embo {theirs:8.2f} s  "
        f"{theirs / ours:5.0f}×  mean objective {curve.objective[part].mean():.4f} against "
        f"{objectives.mean():.4f}  converged {curve.converged.mean():.0%}{note}",
        flush=True,
    )


def main():
    data_folder(__doc__)
    for gamma in (1, 0):  # Both libraries compile before any timing.
        ib.bottleneck_curve(random_table((8, 3), 0), BETAS, gamma=gamma, n_clusters=3)
        embo_objectives(random_table((8, 3), 0), BETAS[:2], gamma, True)
    for shape in SHAPES:
        for gamma in (1, 0):
            for capped in (True, False):
                compare(random_table(shape, seed=1), gamma, capped)


if __name__ == "__main__":
    main()
