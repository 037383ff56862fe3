"""A network's output for any number of examples, on every device of a host."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from jax.sharding import Mesh

from ice_jax import sharding
from ice_jax.data.batching import Example
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.programs import Programs
from ice_jax.decoding.scheduling import Schedule
from ice_jax.decoding.search import Generated, Search
from ice_jax.decoding.sizing import Sizing
from ice_jax.models.network import Blueprint, Parameters

# Each device compiles for itself, so one is not started for fewer examples than this.
_SMALLEST_SHARE = 32


class Generator:
    """Greedy or beam search, under a constraint or free. `beams` and `stop` are `decode`'s.

    A `stop` of None leaves the end to a vote, and each output comes with its beams' ballots.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        constraint: Constraint | None,
        end_id: int,
        max_steps: int,
        beams: int = 1,
        stop: float | None = 0.5,
        mesh: Mesh | None = None,
    ) -> None:
        constraint = constraint or Constraint()
        self._blueprint = blueprint
        self._stop = stop
        self._devices = list((mesh or sharding.local_mesh()).devices.flat)
        on_cpu = self._devices[0].platform == "cpu"
        self._sizing = Sizing(on_cpu, blueprint.kept_per_token, max_steps, beams, constraint.run)
        search = Search(constraint, blueprint.start_id, end_id, max_steps, beams, stop is None)
        self.programs = Programs(blueprint, search)

    def __call__(
        self,
        parameters: Parameters,
        examples: Sequence[Example],
        prompt: Sequence[int] = (),
        forced: bool = False,
    ) -> list[Generated]:
        """One result an example, in order: `prompt`, then what follows it up to the end token.

        With `forced`, each output is the example's `target`, scored as if it had been chosen.
        """
        scripted = [self._scripted(e, e.target if forced else prompt) for e in examples]
        count = min(len(self._devices), -(-len(examples) // _SMALLEST_SHARE))
        shares = [scripted[first::count] for first in range(count)]
        # Before the threads start: JAX fails when two of them take shards of one array.
        rounded = self._blueprint.for_inference(parameters)
        copies = [{n: _on(d, x) for n, x in rounded.items()} for d in self._devices[:count]]
        with ThreadPoolExecutor(len(self._devices)) as threads:
            # A lone share stays in this thread, where Ctrl-C reaches it.
            run = threads.map if count > 1 else map
            parts = list(run(self._decode, copies, self._devices, shares))
        results = [parts[index % count][index // count] for index in range(len(examples))]
        for result in results:
            result.log_probs[: len(prompt)] = 0
        return results

    def _decode(
        self, parameters: Parameters, device: Any, examples: Sequence[Example]
    ) -> list[Generated]:
        """Devices share nothing, so none waits for another's longest output."""
        with jax.default_device(device):
            return Schedule(self.programs, self._sizing, parameters, examples, self._stop).results()

    def _scripted(self, example: Example, script: Sequence[int]) -> Example:
        source = example.sources[0]._replace(groups=())
        return example._replace(sources=(source,), target=script[: self._sizing.max_steps])


def _on(device: Any, array: Any) -> jax.Array:
    """The device's own copy if it has one, which `device_put` is slow to find."""
    if isinstance(array, jax.Array) and array.is_fully_replicated:
        for shard in array.addressable_shards:
            if shard.device == device and array.committed:
                return shard.data
    return jax.device_put(array, device)
