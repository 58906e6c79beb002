import jax
import jax.numpy as jnp
import numpy as np

from jmva.numerics.control import redo_if


def sorted_if_negative(x):
    def careful():
        return jax.lax.map(jnp.sort, x)

    return redo_if(x[0, 0] < 0, careful, x)


def test_under_vmap_only_the_members_that_need_it_are_redone():
    x = np.float32([[[2, 1]], [[-1, -2]]])
    assert jax.vmap(sorted_if_negative)(x).tolist() == [[[2, 1]], [[-2, -1]]]
    nested = jax.vmap(jax.vmap(sorted_if_negative))(np.stack([x, abs(x)]))
    assert nested.tolist() == [[[[2, 1]], [[-2, -1]]], [[[2, 1]], [[1, 2]]]]


def test_under_vmap_the_compiler_leaves_the_careful_path_inside_its_loop():
    program = jax.jit(jax.vmap(sorted_if_negative)).lower(np.zeros((4, 30, 500), np.float32))
    always_run = program.compile().as_text().partition("\nENTRY")[2]
    assert "/while" in always_run
    assert "/while/body" not in always_run
