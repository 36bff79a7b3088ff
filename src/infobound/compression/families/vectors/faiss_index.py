"""A codec as a plain FAISS index, which takes the original vectors and searches all that it holds."""

from typing import Any

import numpy as np

from infobound.compression.families.vectors.codebooks import CENTRES, Codebooks
from infobound.compression.families.vectors.codec import Codec, Projection
from infobound.compression.families.vectors.scalar import BITS, ScalarCodec
from infobound.data.checks import Array
from infobound.data.errors import InputError, needs_extra

with needs_extra("faiss"):
    import faiss


def _fill(vector: Any, values: Array) -> None:
    faiss.copy_array_to_vector(np.ascontiguousarray(values, np.float32).ravel(), vector)


def _linear(matrix: Array, centre: Array) -> Any:
    transform: Any = faiss.LinearTransform(*matrix.shape)
    transform.have_bias = True
    _fill(transform.A, matrix.T)
    _fill(transform.b, -centre @ matrix)
    transform.is_trained = True
    transform.set_is_orthonormal()
    return transform


def _transforms(project: Projection, width: int) -> list[Any]:
    steps: list[Any] = [faiss.NormalizationTransform(width)] if project.cosine else []
    if project.weights.size:
        steps.append(_linear(project.matrix, project.centre))
    elif project.dimensions < width:
        steps.append(_linear(np.eye(width, project.dimensions), np.zeros(width)))
    return steps + ([faiss.NormalizationTransform(project.dimensions)] if project.unit_length else [])


def _scalar(codec: ScalarCodec, metric: int) -> Any:
    kind = getattr(faiss.ScalarQuantizer, "QT_fp16" if codec.bits == 16 else f"QT_{codec.bits}bit")
    index = faiss.IndexScalarQuantizer(codec.project.dimensions, kind, metric)
    if codec.bits < 16:
        _fill(index.sq.trained, np.concatenate([codec.low, codec.span]))
    return index


def _residual(codec: Codebooks, metric: int) -> Any:
    index = faiss.IndexResidualQuantizer(codec.project.dimensions, codec.size, 8, metric)
    _fill(index.rq.codebooks, codec.whole)
    index.rq.is_trained, index.rq.max_beam_size = True, 1
    return index


def _product(codec: Codebooks, metric: int) -> Any:
    dimensions, slices = codec.project.dimensions, len(codec.sliced)
    index: Any
    if len(codec.whole):
        coarse = faiss.IndexFlatL2(dimensions)
        coarse.add(codec.whole[0])
        index = faiss.IndexIVFPQ(coarse, dimensions, CENTRES, slices, 8, metric)
        index.nprobe = CENTRES
    else:
        index = faiss.IndexPQ(dimensions, slices, 8, metric)
    _fill(index.pq.centroids, codec.sliced)
    return index


def serialised(codec: Codec, width: int) -> bytes:
    """The file of an empty index for vectors of that ``width``."""
    if not codec.project.suits_single_precision:
        raise InputError(
            "These vectors lie too far from zero, beside their spread, for FAISS's single precision: "
            "subtract their mean, and run compress again."
        )
    metric = faiss.METRIC_INNER_PRODUCT if codec.by_product else faiss.METRIC_L2
    transforms, dimensions = _transforms(codec.project, width), codec.project.dimensions
    if isinstance(codec, Codebooks):
        inner = (_product if len(codec.sliced) else _residual)(codec, metric)
    elif isinstance(codec, ScalarCodec) and codec.bits in BITS:
        inner = _scalar(codec, metric)
        if codec.bits == 16 and codec.span[0] != 1:
            transforms.append(_linear(np.eye(dimensions) / codec.span, np.zeros(dimensions)))
    else:
        raise InputError(
            f"FAISS has no index for these bytes, which hold {codec.description}. "
            "For bytes to search, run compress with min_recall."
        )
    inner.is_trained = True
    index = faiss.IndexPreTransform(inner)
    for transform in reversed(transforms):
        index.prepend_transform(transform)
    return bytes(faiss.serialize_index(index))


def build(codec: Codec, width: int, codes: Array | None) -> Any:
    """What reading the saved file gives, with these codes added under the numbers 0, 1, 2 and so on."""
    index: Any = faiss.deserialize_index(np.frombuffer(serialised(codec, width), np.uint8))
    if codes is not None:
        faiss.downcast_index(index.index).add_sa_codes(np.ascontiguousarray(codes))
        index.ntotal = len(codes)
    return index
