"""Where arrays live: the mesh, the rule for parameters, and the placement of batches."""

from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from ice_jax.errors import UserError

AXES = ("data", "fsdp")


def make_mesh(fsdp: int) -> Mesh:
    devices = jax.device_count()
    if devices % fsdp:
        raise UserError(f"mesh.fsdp is {fsdp}, which does not divide the {devices} device(s).")
    # Under explicit axes, the default, a lookup in a sharded embedding is an error.
    return jax.make_mesh((devices // fsdp, fsdp), AXES, axis_types=(AxisType.Auto,) * len(AXES))


def parameter_shardings(tree: Any, mesh: Mesh) -> Any:
    """Split each matrix along its longest axis that divides evenly; replicate the rest."""

    def rule(array: Any) -> NamedSharding:
        shape = array.shape
        even = [axis for axis, size in enumerate(shape) if size % mesh.shape["fsdp"] == 0]
        if len(shape) < 2 or not even:
            return replicated(mesh)
        longest = max(even, key=shape.__getitem__)
        return NamedSharding(mesh, PartitionSpec(*[None] * longest, "fsdp"))

    return jax.tree.map(rule, tree)


def place(tree: Any, mesh: Mesh) -> Any:
    return jax.device_put(tree, parameter_shardings(tree, mesh))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def batch_sharding(mesh: Mesh) -> NamedSharding:
    """Rows are split over every device."""
    return NamedSharding(mesh, PartitionSpec(AXES))
