"""The one training loop. The seed and the step fix order and dropout, so it resumes exactly."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from ice_jax import config, sharding
from ice_jax.data.batching import Batch, round_up
from ice_jax.models.network import Parameters
from ice_jax.models.pretrained import Tensors
from ice_jax.tasks.task import Batches
from ice_jax.training.checkpoints import Checkpoints
from ice_jax.training.monitor import Monitor, say
from ice_jax.training.step import Updater, learning_rate


@dataclasses.dataclass(frozen=True)
class Stage:
    """One model's training."""

    name: str
    folder: Path
    steps: int
    peak_rate: float
    updater: Updater
    initial: Tensors
    frozen: Any
    batches: Batches
    # Given the step and the parameters, keeps the model if it is the best; returns figures to log.
    evaluate: Callable[[int, Parameters], dict[str, float]]


def train(stage: Stage, settings: config.Train, seed: int, mesh: Mesh) -> dict[str, float]:
    """Take the steps that the stage's checkpoint has not; return the last loss terms, if any."""
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(
            contextlib.closing(Checkpoints(stage.folder / "checkpoints"))
        )
        done = checkpoints.latest_step()
        if done >= stage.steps:
            return {}
        if done:
            say(f"{stage.name}: resuming from step {done}")
            state = checkpoints.restore(stage.updater.abstract_state)
        else:
            state = stage.updater.initial_state(stage.initial)
        monitor = Monitor(stage.name, stage.folder / "tensorboard", done, stage.steps)
        stack.callback(monitor.close)
        per_epoch = stage.batches.steps_per_epoch
        score_every = round_up(settings.score_every, per_epoch)
        batches = _batches(stage.batches, seed, done)
        for step, batch in zip(range(done + 1, stage.steps + 1), batches, strict=False):
            rate = learning_rate(step - 1, stage.steps, stage.peak_rate, settings)
            placed = jax.device_put(batch, sharding.batch_sharding(mesh))
            state, terms = stage.updater.update(state, stage.frozen, placed, seed, step, rate)
            monitor.record(step, rate, terms)
            last = step == stage.steps
            # Scored before it is saved, so that a resumed run never skips a score.
            if last or step % score_every == 0:
                monitor.catch_up()
                monitor.scalars(step, "dev", stage.evaluate(step, state.parameters))
            if last or step % settings.checkpoint_every == 0:
                monitor.catch_up()
                checkpoints.save(step, state)
        return monitor.recent_terms()


def _batches(batches: Batches, seed: int, done: int) -> Iterator[Batch]:
    first_epoch, skipped = divmod(done, batches.steps_per_epoch)
    epochs = (batches.epoch(np.random.default_rng([seed, n])) for n in itertools.count(first_epoch))
    return itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)
