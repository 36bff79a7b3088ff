"""Certified bytes beside a fixed list of FAISS settings."""

import resource

import faiss
import numpy as np

import infobound as ib
from benchmarks.public_data import BANKING77, MARCO, banking77
from benchmarks.timing import arguments, cpu_seconds
from infobound.experiments.datasets import MsMarco

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
_PRODUCT_SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
SETTINGS = [
    *(f"RQ{size}x8" for size in (1, 2, 3, 4)),
    *(f"PCAR{each * size},PQ{size}np" for size in _PRODUCT_SIZES for each in (4, 8) if each * size < 384),
    *(f"PQ{size}np" for size in (48, 64, 96, 128)),
    *(f"OPQ{size}_{width},PQ{size}np" for size, width in ((16, 96), (32, 192))),
    *(f"PCAR{width},RaBitQ" for width in (128, 256, 384)),
    *(f"PCAR{width},SQ4" for width in (64, 128, 256, 384)),
]


def embed(texts):
    from infobound.data.parallel import silent
    from infobound.neural.text.cache import Cache
    from infobound.neural.text.models import load_teacher

    return Cache.at(None, silent).vectors(load_teacher(TEACHER), list(texts), "Embedding")


def recall(index, X, queries):
    """Of an empty index, once it holds these unit vectors."""
    index.add(X)
    truth, found = faiss.knn(queries, X, 10)[1], index.search(queries, 10)[1]
    index.reset()
    return float((truth[:, :, None] == found[:, None, :]).any(axis=2).mean())


def compare(title, indexes, given, unseen):
    """Both sides train on 70% of the first index. A second holds vectors that neither has seen."""
    peers, X = [], indexes[0]
    for setting in SETTINGS:
        index = faiss.index_factory(X.shape[1], setting)
        index.train(X[: len(X) * 7 // 10])
        peers.append((index.sa_code_size(), setting, [recall(index, each, unseen) for each in indexes]))
    for floor in (0.5, 0.8, 0.9):
        settings = {"by": "bytes", "min_recall": floor, "queries": given, "metric": "cosine"}
        seconds, result = cpu_seconds(lambda settings=settings: ib.compress(X, **settings), 1)
        codec = result.family.codecs[result.chosen]
        print(
            f"{title}, {floor}: {result.chosen}, {codec.size} + {codec.codebook_bytes} bytes, {seconds:.0f} s"
        )
        for at, each in enumerate(indexes):
            ours = recall(result.to_faiss(), each, unseen)
            size, setting, theirs = min(peer for peer in peers if peer[2][at] >= ours)
            print(
                f"  index {at}: recall {ours:.3f}; FAISS has {theirs[at]:.3f} in {size} ({setting})",
                flush=True,
            )


def million():
    """Unit vectors in 2,000 clusters, with a spectrum that falls as sentence embeddings' does."""
    rng, spread = np.random.default_rng(0), np.exp(-np.arange(384, dtype="f4") / 60) + 0.02
    centres, X = rng.standard_normal((2000, 384), "f4"), np.empty((1_001_000, 384), "f4")
    for block in np.split(X, 1001):
        block[:] = (rng.standard_normal(block.shape, "f4") + centres[rng.integers(2000, size=1000)]) * spread
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    X, unseen = X[:1_000_000], X[1_000_000:]
    seconds, result = cpu_seconds(lambda: ib.compress(X, by="bytes", min_recall=0.8, metric="cosine"), 1)
    print(result, result.table, sep="\n")
    print(
        f"{seconds:.0f} CPU s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB", flush=True
    )
    codec = result.family.codecs[result.chosen]
    ours, plain = result.to_faiss(X), faiss.index_factory(4 * codec.size, f"PQ{codec.size}np")
    plain.train(rng.standard_normal((10_000, plain.d), "f4"))
    plain.add_sa_codes(rng.integers(0, 256, (len(X), codec.size), "u1"))
    seconds, found = cpu_seconds(lambda: ours.search(unseen[:300], 10)[1], 1)
    theirs = cpu_seconds(lambda: plain.search(rng.standard_normal((100, plain.d), "f4"), 10), 1)[0] * 3
    hits = (faiss.knn(unseen[:300], X, 10)[1][:, :, None] == found[:, None, :]).any(axis=2).mean()
    print(f"FAISS finds {hits:.3f}, in {seconds / theirs:.2f} of the time of an IndexPQ of the same size")


def intents_and_search(intents):
    order = np.random.default_rng(0).permutation(len(intents))
    X, y = embed(intents.text)[order], intents.category.iloc[order]
    for asked in ({"floor": "95%"}, {"min_recall": 0.8}, {"floor": "95%", "min_recall": 0.8}):
        label = y if "floor" in asked else None
        seconds, result = cpu_seconds(lambda y=label, asked=asked: ib.compress(X, y, by="bytes", **asked), 1)
        print(f"{result}\n  {seconds:.0f} CPU s, {result.quality.round(3).T.to_dict()}", flush=True)
    compare("banking77", [X[:5000], X[5000:10_000]], X[10_000:12_000], X[12_000:])


def passage_search(marco):
    queries, passages = map(embed, marco.units.T)
    queries, passages = np.random.default_rng(0).permutation(queries), np.unique(passages, axis=0)
    compare("MS MARCO", [np.random.default_rng(0).permutation(passages)], queries[:5000], queries[5000:6000])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--million", action="store_true", help="time a million synthetic vectors instead")
    asked = parser.parse_args()
    if asked.million:
        return million()
    if BANKING77.found(asked.data, "bytes for intents, and a search among short texts"):
        intents_and_search(banking77(asked.data))
    if MARCO.found(asked.data, "a search for passages"):
        passage_search(MsMarco.load(asked.data))


if __name__ == "__main__":
    main()
