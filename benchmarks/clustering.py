"""SequentialIB beside sib-clustering, and AgglomerativeIB, in CPU time on one thread."""

from functools import partial

import numpy as np
import pandas as pd
import sib
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import infobound as ib
from benchmarks.public_data import BANKING77
from benchmarks.timing import cpu_seconds, data_folder


def zipf_counts(documents, words, topics, seed):
    """About 100 words a document. Half follow one Zipf law, half a topic's own reordering of it."""
    rng = np.random.default_rng(seed)
    law = 1 / np.arange(1, words + 1)
    document = np.repeat(np.arange(documents), 1 + rng.poisson(99, documents))
    word = rng.choice(words, len(document), p=law / law.sum())
    if topics:
        orders = np.array([rng.permutation(words) for _ in range(topics)])
        word = np.where(rng.random(len(word)) < 0.5, orders[document % topics, word], word)
    return sparse.csr_matrix((np.ones(len(word)), (document, word)), shape=(documents, words))


def relevance(counts, labels):
    """I(T;Y) in nats, each document weighing the same: the default of both libraries."""
    members = sparse.csr_matrix((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return ib.plugin_mutual_information((members @ normalize(counts.astype(float), "l1")).toarray())


def compare(name, counts, clusters):
    ours, fitted = cpu_seconds(partial(ib.SequentialIB(clusters, random_state=1).fit, counts), 1)
    kept = relevance(counts, fitted.labels_)
    print(f"{name} {counts.shape}, {clusters} clusters: {ours:.2f} s, {kept:.4f} nats")
    for fast_log in (False, True):
        peer = sib.SIB(clusters, random_state=1, n_jobs=1, fast_log=fast_log)
        theirs, _ = cpu_seconds(partial(peer.fit, counts), 1)
        kept = relevance(counts, peer.labels_)
        print(
            f"  sib, fast_log={fast_log}: {theirs:.2f} s ({theirs / ours:.1f}×), {kept:.4f} nats", flush=True
        )


def main():
    data = data_folder(__doc__)
    ib.SequentialIB(3).fit(zipf_counts(50, 20, 2, 0))  # Compile before any timing.
    if BANKING77.found(data, "counts of real words"):
        texts = pd.read_csv(BANKING77.paths(data)[0])["text"]
        compare("banking77", CountVectorizer().fit_transform(texts), 77)
    compare("Zipf, 20 topics", zipf_counts(10_000, 5_000, 20, 1), 20)
    compare("Zipf, no topics", zipf_counts(10_000, 5_000, 0, 1), 10)
    for documents in (10_000, 100_000):
        seconds, _ = cpu_seconds(partial(ib.SequentialIB(20).fit, zipf_counts(documents, 5_000, 20, 2)), 1)
        print(f"SequentialIB, {documents:,} documents: {seconds:.2f} s")
    joint = np.random.default_rng(1).dirichlet(np.ones(2048 * 20)).reshape(2048, 20)
    print(f"AgglomerativeIB, 2,048 × 20: {cpu_seconds(partial(ib.AgglomerativeIB().fit, joint))[0]:.2f} s")


if __name__ == "__main__":
    main()
