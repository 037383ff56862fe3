"""The latest training state, kept by Orbax, which writes a checkpoint whole or not at all."""

from pathlib import Path

import orbax.checkpoint as ocp

from ice_jax.training.step import State


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def latest_step(self) -> int:
        return self._manager.latest_step() or 0

    def restore(self, abstract: State) -> State:
        return self._manager.restore(self.latest_step(), args=ocp.args.StandardRestore(abstract))

    def save(self, step: int, state: State) -> None:
        """Returns once the state is copied off the devices; the writing goes on behind."""
        self._manager.save(step, args=ocp.args.StandardSave(state))

    def close(self) -> None:
        self._manager.close()
