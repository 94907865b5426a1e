"""JAX: a jitted function that writes into its donated last result. A scalar is a constant of the graph."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from adam import adam_step
from reference import NUMPY_NAMES, numpy_arguments, row_op
from rows import MATVEC, Row
from specs import Array
from steps import REDUCTIONS, Step
from worker import Kernel, serve


def prepare(row: Row, stored: dict[str, Array], out: Array) -> Kernel | None:
    if row.members:
        *state, terms = ([jnp.array(part) for part in row.split(operand)] for operand in stored.values())
        return _kernel(
            _adam if row.what == "adam" else _batch_add,
            state,
            [terms],
            lambda state: np.concatenate(state[0]),
        )
    names = [name for name, spec in row.operands.items() if spec.dtype]

    def graph(_donated: jax.Array, *arguments: jax.Array) -> jax.Array:
        values = row.views(stored | dict(zip(names, arguments, strict=True)))
        if row.what == "bias_gradient":
            return values["a"].sum(axis=0)
        if row.what == MATVEC:
            return (values["a"] @ values["b"]).reshape(row.shape)
        for step in row.steps:
            values[step.name] = _apply(step, values)
        return values[row.steps[-1].name]

    return _kernel(graph, jnp.array(out), [jnp.array(stored[name]) for name in names], np.array)


def _kernel(graph: Callable[..., Any], state: Any, inputs: list[Any], read: Callable[[Any], Array]) -> Kernel:
    # Without `keep_unused` an output that is not read would be pruned, and its buffer never reused.
    jitted = jax.jit(graph, donate_argnums=0, keep_unused=True)

    def call() -> None:
        nonlocal state
        state = jitted(state, *inputs).block_until_ready()

    def call_on_lists() -> None:
        nonlocal state
        state = jitted(state, *inputs)
        state[0][0].block_until_ready()  # All the results of one call are ready together.

    return Kernel(call_on_lists if isinstance(state, list) else call, lambda: read(state))


def _apply(step: Step, values: dict[str, Array]) -> Any:
    arguments = numpy_arguments(step, values)
    match step.op, step.arguments:
        case "cast", _:
            return arguments[0].astype(step.result_dtype)
        case "sigmoid", _:
            return jax.nn.sigmoid(*arguments)
        case op, _ if op in REDUCTIONS:
            return getattr(jnp, op)(arguments[0], step.axis, keepdims=True)
        case "wide_matmul_i8", _:
            return jax.lax.dot(*arguments, preferred_element_type=jnp.int32)
        case "rsqrt" | "erf" | "erfc", _:
            return getattr(jax.lax, step.op)(*arguments)
        case "gelu" | "gelu_tanh", _:
            return jax.nn.gelu(arguments[0], approximate=step.op == "gelu_tanh")
        case "softmax" | "log_softmax" | "relu" | "silu" | "softplus", _:
            return getattr(jax.nn, step.op)(*arguments)
        case "rms_norm" | "layer_norm", _:
            return row_op(jnp, step.op, *(x.astype(jnp.float32) for x in arguments)).astype(step.dtype)
        case "div", _ if step.is_integer:
            return jax.lax.div(*jnp.broadcast_arrays(*arguments))
        case "pow", (_, int(exponent)):
            return jnp.power(arguments[0], exponent)  # A Python integer exponent becomes products.
    return getattr(jnp, NUMPY_NAMES[step.op])(*arguments)


def _adam(state: list[list[jax.Array]], gradients: list[jax.Array]) -> list[list[jax.Array]]:
    return [list(tensors) for tensors in zip(*map(adam_step, *state, gradients), strict=True)]


def _batch_add(state: list[list[jax.Array]], terms: list[jax.Array]) -> list[list[jax.Array]]:
    return [list(map(jnp.add, state[0], terms))]


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Each call is awaited, so handing it to another thread would only add latency.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(jax.__version__, prepare)
