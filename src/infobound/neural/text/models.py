"""Load teachers and students, and run them."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    StaticEmbedding,
    Transformer,
)
from sentence_transformers.util import batch_to_device
from torch import Tensor
from transformers import PreTrainedModel
from transformers.utils import logging

from infobound.data.checks import Array, check_choice
from infobound.data.errors import InputError
from infobound.files.names import fold
from infobound.neural.runtime import full_precision

ModelName = str | PathLike[str]
Texts = Sequence[str] | Array

EMBEDDING, PENULTIMATE, LAST = range(3)
"""The layers whose means `layer_means` stacks."""

POOLINGS = ("mean", "cls")
_CHUNK = 32
_STATIC_BATCH = 1024
_TIMED_BATCHES = 4
_PROBE = "The  Café's 2 ÉCLAIRS, 東京!"


@contextmanager
def _quiet() -> Iterator[None]:
    """Without progress bars, and without the list of weights that a cut model leaves unused."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_model(name: ModelName, device: str = "cpu", **config: Any) -> SentenceTransformer:
    """A Hugging Face or local model, in float32. Code that comes with a model is never run."""
    if not isinstance(name, str | PathLike) or not str(name).strip():
        raise InputError(f"A model must be given by its Hugging Face name or its folder, not {name!r}.")
    # Weights that a checkpoint lacks are drawn at random, and must be the same at each load.
    with _quiet(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        try:
            model = SentenceTransformer(
                str(name), device=device, model_kwargs={"dtype": torch.float32}, config_kwargs=config
            )
            model.encode(
                ["a", "a longer text"], show_progress_bar=False
            )  # Fail now if it cannot take a batch.
        except Exception as error:  # the hub, the parsers and each architecture raise their own kinds
            reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            raise InputError(
                f"Cannot load the model {str(name)!r} from a folder or from Hugging Face: {reason}."
            ) from error
    return model.eval()


def _pooled(model: SentenceTransformer, name: ModelName, pooling: str) -> SentenceTransformer:
    """The model's transformer under ``pooling``, without its later modules or its prompts."""
    transformer = model[0]
    if not isinstance(transformer, Transformer):
        raise InputError(f"The model {str(name)!r} is a {type(transformer).__name__}, not a transformer.")
    modules = [transformer, Pooling(transformer.get_embedding_dimension(), pooling)]
    return SentenceTransformer(modules=modules, device=str(model.device)).eval()


def load_teacher(
    name: ModelName, pooling: str | None = None, device: str = "cpu", prompt: str | None = None
) -> SentenceTransformer:
    """``prompt`` goes before every text, in place of any that the model has by default."""
    if prompt is not None and not isinstance(prompt, str):
        raise InputError(f'teacher_prompt must be a text, such as "query: ", not {prompt!r}.')
    teacher = load_model(name, device)
    if pooling is not None:
        teacher = _pooled(teacher, name, check_choice(pooling, POOLINGS, "teacher_pooling"))
    if prompt is not None:
        teacher.prompts["given"], teacher.default_prompt_name = prompt, "given"
    return teacher


def load_backbone(name: ModelName, layers: int | None = None, device: str = "cpu") -> SentenceTransformer:
    """A student without its head: the mean of its last layer, or of layer ``layers`` with the rest cut."""
    backbone = _pooled(load_model(name, device), name, "mean")
    if layers is None or layers == depth(backbone):
        return backbone
    if layers > depth(backbone):
        raise InputError(f"{str(name)!r} has {depth(backbone)} layers, so it cannot be cut to {layers}.")
    cut: dict[str, Any] = {"num_hidden_layers": layers}
    if kinds := getattr(backbone[0].config, "layer_types", None):
        cut["layer_types"] = kinds[:layers]
    return _pooled(load_model(name, device, **cut), name, "mean")


def depth(backbone: SentenceTransformer) -> int:
    return int(backbone[0].config.num_hidden_layers)


def with_head(backbone: SentenceTransformer, weight: Array, bias: Array) -> SentenceTransformer:
    """The student that users get: backbone, linear head, unit length."""
    head = Dense(
        weight.shape[1],
        weight.shape[0],
        activation_function=torch.nn.Identity(),
        init_weight=torch.tensor(weight),
        init_bias=torch.tensor(bias),
    )
    return SentenceTransformer(modules=[*backbone, head, Normalize()], device=str(backbone.device)).eval()


def _batch_size(model: SentenceTransformer) -> int:
    return _STATIC_BATCH if isinstance(model[0], StaticEmbedding) else _CHUNK


def encode(model: SentenceTransformer, texts: Texts) -> Array:
    with full_precision(model.device):
        return model.encode(list(texts), batch_size=_batch_size(model), show_progress_bar=False)


def texts_a_second(model: SentenceTransformer, texts: Array) -> float:
    """By the clock, on a few batches of the first texts. It keeps two digits."""
    sample, start = np.resize(texts, _TIMED_BATCHES * _batch_size(model)), time.perf_counter()
    encode(model, sample)
    return float(f"{len(sample) / (time.perf_counter() - start):.2g}")


def save_model(model: SentenceTransformer, folder: Path) -> None:
    with _quiet():
        model.save(str(folder), create_model_card=False)


def _reading(model: SentenceTransformer) -> tuple[Any, ...]:
    tokens = model.tokenizer.encode(_PROBE)
    return list(getattr(tokens, "ids", tokens)), getattr(model.tokenizer, "truncation_side", None)


def model_hash(model: SentenceTransformer) -> str:
    """Changes with whatever changes the vectors, so a model retrained under its old name is a new one."""
    configs = [part.config.to_diff_dict() for part in model.modules() if isinstance(part, PreTrainedModel)]
    for config in configs:
        config.pop("transformers_version", None)
    prompt = model.prompts.get(model.default_prompt_name)
    modules = [part.get_config_dict() for part in model]
    vocabulary = sorted(model.tokenizer.get_vocab().items())
    # The vocabulary leaves out how a text is lowered, split and framed, and which end of it is cut.
    reading = _reading(model)
    lengths = (model.max_seq_length, model.truncate_dim)
    digest = hashlib.sha256(repr((configs, modules, prompt, lengths, vocabulary, reading)).encode())
    for weights in model.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def readings(backbone: SentenceTransformer, texts: Texts) -> list[bytes]:
    """The tokens that a backbone reads of each text, once case and spacing are ignored."""
    ids = backbone.tokenizer([fold(text) for text in texts], truncation=True)["input_ids"]
    return [np.array(row, np.int32).tobytes() for row in ids]


def count_cut(backbone: SentenceTransformer, texts: Texts) -> int:
    """How many texts are longer than the backbone reads."""
    limit = backbone.max_seq_length
    ids = backbone.tokenizer(list(texts), truncation=True, max_length=limit + 1)["input_ids"]
    return sum(len(row) > limit for row in ids)


def layer_means(backbone: SentenceTransformer, texts: Texts) -> Tensor:
    """Means over tokens of the embedding layer, the second-to-last layer and the last: (3, texts, width)."""
    # Texts of like length go together, as padding costs as much as text.
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    means = []
    for chunk in order.split(_CHUNK):
        tokens = batch_to_device(backbone.preprocess([texts[i] for i in chunk.tolist()]), backbone.device)
        inputs = {key: value for key, value in tokens.items() if isinstance(value, Tensor)}
        output = backbone[0].auto_model(**inputs, output_hidden_states=True)
        states = torch.stack([output.hidden_states[0], output.hidden_states[-2], output.last_hidden_state])
        mask = inputs["attention_mask"][..., None]
        means.append((states.float() * mask).sum(dim=2) / mask.sum(dim=1).clamp(min=1))
    return torch.cat(means, dim=1)[:, order.argsort()]
