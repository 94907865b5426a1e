"""JAX: a jitted function that writes into its donated last result. A scalar is a constant of the graph."""

import jax
import jax.numpy as jnp
import numpy as np

from reference import NUMPY_NAMES
from rows import Array, Row, Spec
from worker import Kernel, serve


def prepare(row: Row, a: Array, b: Array, out: Array) -> Kernel | None:
    function = jax.lax.div if row.op == "div" and row.is_integer else getattr(jnp, NUMPY_NAMES[row.op])

    def operand(spec: Spec, argument: jax.Array, stored: Array) -> jax.Array:
        if spec.scalar is None:
            return jnp.broadcast_to(argument.transpose(spec.axes), row.shape)
        return spec.scalar if row.op == "pow" else stored  # A Python integer exponent becomes products.

    def graph(_donated: jax.Array, left: jax.Array, right: jax.Array) -> jax.Array:
        return function(operand(row.a, left, a), operand(row.b, right, b))

    # Without `keep_unused` the output argument would be pruned, and its buffer never reused.
    jitted = jax.jit(graph, donate_argnums=0, keep_unused=True)
    result, left, right = jnp.array(out), jnp.array(a), jnp.array(b)

    def call() -> None:
        nonlocal result
        result = jitted(result, left, right).block_until_ready()

    return Kernel(call, lambda: np.array(result))


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Each call is awaited, so handing it to another thread would only add latency.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(jax.__version__, prepare)
