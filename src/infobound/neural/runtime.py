"""What every training loop needs: a device, private randomness, a checkpoint and a stop on divergence."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from infobound.data.errors import InputError
from infobound.data.streams import Streams, fingerprint
from infobound.files.writing import atomic_file, check_file_free

Device = str | torch.device | None


def choose_device(device: Device = None) -> torch.device:
    """The device asked for, or else the first of CUDA, MPS and the CPU that is present."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"The device {device!r} is not available: leave it out to have one chosen."
        ) from error


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for a training step's forward pass, where the hardware has it. Emulating it is slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, native)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Plain float32 without gradients, whatever the caller has set: for certifying and applying."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    kernels = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    before = [kernel.fp32_precision for kernel in kernels]
    try:
        for kernel in kernels:
            kernel.fp32_precision = "ieee"
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    finally:
        for kernel, precision in zip(kernels, before, strict=True):
            kernel.fp32_precision = precision


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seed PyTorch from ``rng`` inside the block, and give the caller's random state back after it.

    Give each epoch or step a stream of its own, and a resumed run repeats an unbroken one exactly.
    """
    seed = int(rng.integers(2**63))
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for each in accelerators:
            state = torch.Generator(each).manual_seed(seed).get_state()
            torch.get_device_module(each).set_rng_state(state, each)
        yield


def check_finite(loss: Tensor, when: str) -> None:
    """Stop unless ``loss`` is finite. ``when`` reads like "in epoch 3"."""
    if not torch.isfinite(loss).all():
        raise InputError(
            f"Training stopped {when} because the loss is not finite: lower learning_rate, "
            "and check the network and the scale of its inputs."
        )


def pack_tensors(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The bytes of a safetensors file. Copies are taken, so tied weights and any device will do."""
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    return safetensors.torch.save(copies, metadata)


@dataclass(frozen=True)
class Checkpoint:
    """One safetensors file, replaced atomically, that only the run which wrote it can resume.

    Weights from a run with another split have seen this run's test rows, which would void the certificate.
    With no path, nothing is saved and nothing is found.
    """

    path: Path | None
    key: str

    @classmethod
    def of(cls, path: str | Path | None, streams: Streams, settings: Mapping[str, Any]) -> Self:
        """``streams`` stands for the seed and the data. ``settings`` is JSON of all else that matters."""
        if path is not None:
            check_file_free(path, force=True)
        key = fingerprint(json.dumps([streams.seed, streams.data_hash, settings], sort_keys=True))
        return cls(None if path is None else Path(path), key)

    def load(self) -> Any:
        """What was last saved, with its tensors on the CPU, or None if the run is new."""
        if self.path is None or not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata["key"] != self.key:
                    raise InputError(
                        f"{self.path} is the checkpoint of a run with other data, settings, starting weights "
                        "or seed: delete it, or name another file."
                    )
                return _rebuild(json.loads(metadata["layout"]), file)
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError(f"{self.path} is damaged or is not a checkpoint: name another file.") from error

    def save(self, state: Any) -> None:
        """Save nested dicts, lists and tuples of tensors and JSON values, such as state dicts."""
        if self.path is None:
            return
        tensors: dict[str, Tensor] = {}
        layout = json.dumps(_lay_out(state, tensors))
        with atomic_file(self.path, force=True) as stream:
            stream.write(pack_tensors(tensors, {"key": self.key, "layout": layout}))


def _lay_out(value: Any, tensors: dict[str, Tensor]) -> tuple[str, Any]:
    """JSON that describes ``value``, whose tensors are added to ``tensors``."""
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value
        return "tensor", name
    if isinstance(value, Mapping):  # As pairs, since an optimiser's keys are numbers.
        return "dict", [(key, _lay_out(item, tensors)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return "list" if isinstance(value, list) else "tuple", [_lay_out(item, tensors) for item in value]
    return "plain", value


def _rebuild(layout: list[Any], file: Any) -> Any:
    kind, content = layout
    if kind == "tensor":
        return file.get_tensor(content).clone()  # Not a view of a file that is about to be replaced.
    if kind == "dict":
        return {key: _rebuild(item, file) for key, item in content}
    if kind == "plain":
        return content
    items = [_rebuild(item, file) for item in content]
    return items if kind == "list" else tuple(items)
