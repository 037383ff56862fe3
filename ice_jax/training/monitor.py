"""The progress bar and TensorBoard events of one stage."""

import collections
import math
import sys
from collections.abc import Mapping
from pathlib import Path

import jax
from tensorboardX import SummaryWriter
from tqdm import tqdm

from ice_jax.errors import UserError
from ice_jax.training.objective import Terms

# Losses are read this many steps late, so the device always has its next step queued.
_LAG = 2
_SMOOTHED_STEPS = 20
_TERM_ORDER = ("loss", "gen", "mse", "kl", "eot", "dot")


class Monitor:
    def __init__(self, name: str, folder: Path, done: int, steps: int) -> None:
        # Events from past the checkpoint belong to steps that are about to be taken again.
        self._events = SummaryWriter(str(folder), purge_step=done + 1)
        interval = 0.2 if sys.stderr.isatty() else 30  # A log file gets a line twice a minute.
        self._bar = tqdm(
            desc=name,
            initial=done,
            total=steps,
            unit="step",
            mininterval=interval,
            maxinterval=interval,
            smoothing=0.05,
            dynamic_ncols=True,
        )
        self._pending: collections.deque[tuple[int, float, Terms]] = collections.deque()
        self._recent: collections.deque[dict] = collections.deque(maxlen=_SMOOTHED_STEPS)

    def record(self, step: int, rate: float, terms: Terms) -> None:
        self._pending.append((step, rate, terms))
        self.catch_up(_LAG)

    def catch_up(self, lag: int = 0) -> None:
        while len(self._pending) > lag:
            step, rate, on_device = self._pending.popleft()
            terms = {name: float(value) for name, value in jax.device_get(on_device).items()}
            if not math.isfinite(terms["loss"]):
                raise UserError(
                    f"The loss is {terms['loss']} at step {step}. Lower the learning rate."
                )
            self._recent.append(terms)
            self.scalars(step, "train", {**terms, "learning_rate": rate})
            shown = {name: f"{mean:.3g}" for name, mean in self.recent_terms().items()}
            self._bar.set_postfix(shown, refresh=False)
            self._bar.update()

    def recent_terms(self) -> dict[str, float]:
        """The mean of each term over the last few steps."""
        names = [name for name in _TERM_ORDER if self._recent and name in self._recent[0]]
        return {name: sum(t[name] for t in self._recent) / len(self._recent) for name in names}

    def scalars(self, step: int, group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._events.add_scalar(f"{group}/{name}", value, step)

    def close(self) -> None:
        self._bar.close()
        self._events.close()


def say(message: str) -> None:
    """A line on standard error that does not break a progress bar."""
    tqdm.write(message, file=sys.stderr)
