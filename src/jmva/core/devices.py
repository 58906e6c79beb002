"""Rows that lie on several devices: where they are, and running a function where they are."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec, auto_axes

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Layout:
    """The axes of a mesh over which rows are cut into equal parts."""

    mesh: AbstractMesh
    axes: tuple[str, ...]

    @classmethod
    def over(cls, mesh: Any, axes: tuple[str, ...] | None = None) -> "Layout":
        """By default over all its axes. Kernels see them as automatic, whatever they were."""
        automatic = dict.fromkeys(mesh.axis_names, AxisType.Auto)
        return cls(mesh.abstract_mesh.update_axis_types(automatic), axes or mesh.axis_names)

    @classmethod
    def of(cls, array: Any) -> "Layout | None":
        """That of an array whose first axis is sharded."""
        if not isinstance(array, jax.Array):
            return None
        traced = isinstance(array, jax.core.Tracer)
        sharding = jax.typeof(array).sharding if traced else array.sharding
        if not isinstance(sharding, NamedSharding) or sharding.mesh.manual_axes:
            return None
        first = sharding.spec[0] if len(sharding.spec) else None
        axes: Any = (first,) if isinstance(first, str) else first or ()
        if traced:  # it does not say which automatic axes cut it, and cutting a copy costs nothing
            for axis in sharding.mesh.auto_axes:
                if len(array) % math.prod(sharding.mesh.shape[a] for a in (*axes, axis)) == 0:
                    axes = (*axes, axis)
        layout = cls.over(sharding.mesh, axes) if axes else None
        return layout if layout and layout.size > 1 else None

    @property
    def size(self) -> int:
        return math.prod(self.mesh.shape[axis] for axis in self.axes)

    @property
    def spec(self) -> PartitionSpec:
        return PartitionSpec(self.axes)

    def position(self) -> jax.Array:
        """Inside `run`, the number of the part."""
        return lax.axis_index(self.axes)

    def run(self, function: Callable[..., T], rows: Any, *common: Any) -> T:
        """Return `function(rows, *common)` of each device's part of some arrays, joined likewise.

        The function may close over arrays, but on JAX 0.10 it cannot gather from those.
        """
        specs = self.spec, *[PartitionSpec()] * len(common)
        # Checked, a gradient inside the function would be summed over the devices twice.
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=specs, out_specs=self.spec, check_vma=False
        )(rows, *common)


def on_every_device(array: jax.Array) -> jax.Array:
    """Inside a kernel, an array that is not to be sharded."""
    in_mesh = jax.sharding.get_abstract_mesh().are_all_axes_auto
    return lax.with_sharding_constraint(array, PartitionSpec()) if in_mesh else array


def placed(function: Callable[[Any], T], inputs: Any, outputs: Any) -> T:
    """Inside `jit`, call a function that knows nothing of meshes, and say where its results go.

    Args:
        function: Sees every axis of the inputs' mesh as automatic.
        inputs: A pytree of tracers.
        outputs: A `PartitionSpec` for all the results, or for each of some branches.
    """
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(inputs))
    mesh = next((mesh for mesh in meshes if not mesh.empty), None)
    if mesh is None or mesh.manual_axes:
        return function(inputs)

    def constrained(inputs: Any) -> T:
        results = function(inputs)
        return jax.tree.map(
            lambda spec, part: lax.with_sharding_constraint(part, spec), outputs, results
        )

    with jax.sharding.use_abstract_mesh(mesh):
        if not mesh.explicit_axes:
            return constrained(inputs)
        return auto_axes(constrained, out_sharding=outputs)(inputs)
