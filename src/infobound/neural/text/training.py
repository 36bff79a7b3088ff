"""The two stages of IBKD, for heads on a frozen backbone or for a whole student."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.data.parallel import Progress
from infobound.data.streams import Streams
from infobound.neural.runtime import Checkpoint, check_finite, fast_precision, seeded
from infobound.neural.text.heads import LinearHeads
from infobound.neural.text.loss import teacher_loss, triple_loss
from infobound.neural.text.models import EMBEDDING, LAST, PENULTIMATE, layer_means
from infobound.neural.text.recipe import Recipe

SECONDS_BETWEEN_CHECKPOINTS = 60.0
_TUNED_HEAD_RATE = 1e-3
"""Of a head whose backbone is trained with it."""
_TRIPLE_RATE_SHARE = 0.1
_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class TrainingTexts:
    """Everything that training may see."""

    texts: Array
    """Stage 1's texts, followed by those that only the triples use."""
    teacher: Tensor
    """Centred unit vectors of stage 1's texts."""
    triples: Array
    """(rows, 3) positions in ``texts``."""


@dataclass(frozen=True)
class Trainer:
    examples: TrainingTexts
    recipe: Recipe
    streams: Streams
    device: torch.device
    progress: Progress

    def fit_heads(self, heads: LinearHeads, means: Array, checkpoint: Checkpoint, title: str) -> None:
        """``means`` holds the frozen backbone's `layer_means` of the examples' texts."""

        def look_up(rows: Array) -> Tensor:
            return torch.from_numpy(means[:, rows]).to(self.device)

        self._fit(heads, [(heads, self.recipe.learning_rate)], look_up, checkpoint, title)

    def fine_tune(
        self, heads: LinearHeads, backbone: SentenceTransformer, checkpoint: Checkpoint, title: str
    ) -> None:
        def run(rows: Array) -> Tensor:
            with fast_precision(self.device):
                return layer_means(backbone, self.examples.texts[rows])

        parts = [(heads, _TUNED_HEAD_RATE), (backbone.train(), self.recipe.learning_rate)]
        self._fit(heads, parts, run, checkpoint, title)
        backbone.eval()

    def _steps(self) -> Iterator[tuple[int, int, int, float]]:
        """Each step's stage, epoch, batch and share of the learning rate."""
        for stage, share in ((1, 1.0), (2, _TRIPLE_RATE_SHARE)):
            batches = len(self._batches(stage, 0))
            count = self.recipe.epochs * batches
            for step in range(count):
                ramp = min((step + 1) / (_WARM_UP_SHARE * count + 1), 1 - step / count)
                yield stage, *divmod(step, batches), share * ramp

    def _batches(self, stage: int, epoch: int) -> list[Array]:
        count = len(self.examples.teacher if stage == 1 else self.examples.triples)
        order = self.streams(f"order {stage} {epoch}").permutation(count)
        return np.array_split(order, max(1, count // self.recipe.batch_size)) if count else []

    def _loss(
        self, stage: int, batch: Array, heads: LinearHeads, encode: Callable[[Array], Tensor]
    ) -> Tensor:
        # The input side is detached: HSIC must fall by changing the code, not what it is compared with.
        if stage == 1:
            means, teacher = encode(batch), self.examples.teacher[batch].to(self.device)
            return teacher_loss(
                heads(means[LAST]), heads.lift, teacher, means[EMBEDDING].detach(), heads.rate_weights
            )
        means = encode(self.examples.triples[batch].T.ravel())
        return triple_loss(heads(means[LAST]), means[PENULTIMATE].detach(), heads.rate_weights)

    def _fit(
        self,
        heads: LinearHeads,
        parts: list[tuple[nn.Module, float]],
        encode: Callable[[Array], Tensor],
        checkpoint: Checkpoint,
        title: str,
    ) -> None:
        """Train each part at its rate, from where the checkpoint left off."""
        modules = nn.ModuleList(module for module, _ in parts).to(self.device)
        optimiser = torch.optim.Adam([{"params": module.parameters()} for module in modules], fused=True)
        steps, batches = list(self._steps()), lru_cache(1)(self._batches)
        done = 0
        if (state := checkpoint.load()) is not None:
            done = state["done"]
            for module, weights in zip(modules, state["weights"], strict=True):
                module.load_state_dict(weights)
            if done < len(steps):
                optimiser.load_state_dict(state["optimiser"])
        saved_at = time.monotonic()
        for number, (stage, epoch, batch, share) in enumerate(steps[done:], done + 1):
            if epoch == batch == 0:
                optimiser.state.clear()  # The stages' gradients differ in size.
            for group, (_, rate) in zip(optimiser.param_groups, parts, strict=True):
                group["lr"] = rate * share
            with seeded(self.streams(f"dropout {number}"), self.device), torch.enable_grad():
                loss = self._loss(stage, batches(stage, epoch)[batch], heads, encode).sum()
                check_finite(loss, f"in epoch {epoch + 1} of stage {stage}")
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            finished = number == len(steps)
            if finished or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                weights = [module.state_dict() for module in modules]
                moments = None if finished else optimiser.state_dict()
                checkpoint.save({"done": number, "weights": weights, "optimiser": moments})
                saved_at = time.monotonic()
            self.progress(title, number, len(steps))
