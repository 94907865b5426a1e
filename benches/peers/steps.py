"""An op or an expression as a list of steps, which each peer spells in its own way."""

import ast
from dataclasses import dataclass

import numpy as np

from specs import DTYPES, Array, DType, Shape, Spec, aligned

COMPARISONS = {"eq", "ne", "gt", "ge", "lt", "le"}
REDUCTIONS = {"sum", "amax", "argmax", "var"}
ROW_OPS = {"softmax", "log_softmax", "rms_norm", "layer_norm"}
# What `skudo bench` gives a norm.
EPS = 1e-5
OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}

# A number, or the name of an operand or of an earlier step.
Argument = str | int | float


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    arguments: tuple[Argument, ...]
    # Of the arguments, and so of the numbers among them.
    dtype: DType
    result_dtype: DType
    shape: Shape
    # The one axis that a reduction takes. It is kept with an extent of 1.
    axis: int = -1

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"


def parse_steps(what: str, operands: dict[str, Spec]) -> list[Step]:
    """A repeated subexpression is one step, and a scalar operand is a number."""
    forms = {name: (DTYPES[spec.dtype], spec.shape) for name, spec in operands.items() if spec.dtype}
    steps: dict[tuple[str, tuple[Argument, ...]], Step] = {}

    def apply(op: str, *nodes: ast.expr) -> str:
        axis = -1
        if op in REDUCTIONS and len(nodes) == 2:
            axis, nodes = ast.literal_eval(nodes[1]), nodes[:1]
        arguments = tuple(map(visit, nodes))
        is_wide = op.startswith("wide_matmul")
        tensors = [forms[argument] for argument in arguments if isinstance(argument, str)]
        if len({dtype for dtype, _ in tensors}) != 1 and not is_wide:
            raise ValueError(f"the operands of {op} must have exactly one dtype")
        dtype, shape = tensors[0][0], _result_shape(op, [shape for _, shape in tensors])
        result_dtype = (
            np.dtype(bool)
            if op in COMPARISONS or op.startswith("is_")
            else DTYPES.get("i32" if is_wide else op, dtype)
        )
        if op in REDUCTIONS:
            shape = tuple(1 if place == axis % len(shape) else extent for place, extent in enumerate(shape))
            result_dtype = DTYPES["i64"] if op == "argmax" else dtype
        step = Step(
            f"step{len(steps)}", "cast" if op in DTYPES else op, arguments, dtype, result_dtype, shape, axis
        )
        name = steps.setdefault((op, arguments), step).name
        forms[name] = (result_dtype, shape)
        return name

    def visit(node: ast.expr) -> Argument:
        match node:
            case ast.Name(name) if name in operands:
                return name if (scalar := operands[name].scalar) is None else scalar
            case ast.Constant(int(number) | float(number)):
                return number
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return apply(OPERATORS[type(operator)], left, right)
            case ast.Call(ast.Name(op), arguments):
                return apply(op, *arguments)
        raise ValueError(f"{ast.unparse(node)} is not an operand, a number, arithmetic or a call")

    visit(ast.parse(f"{what}({','.join(operands)})" if what.isidentifier() else what, mode="eval").body)
    return list(steps.values())


def _result_shape(op: str, shapes: list[Shape]) -> Shape:
    if "matmul" in op:
        a, b = shapes
        return (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
    return np.broadcast_shapes(*shapes)


def place_results(steps: list[Step], out: Array) -> dict[str, Array]:
    """Ready memory for each step of an eager peer. It is reused once it is dead, to stay in the cache."""
    last_read = {argument: index for index, step in enumerate(steps) for argument in step.arguments}
    buffers, busy_until, places = [out], [0], {}
    for index, step in enumerate(steps[:-1]):
        form = (step.shape, step.result_dtype)
        free = [
            n
            for n, array in enumerate(buffers)
            if busy_until[n] <= index and (array.shape, array.dtype) == form
        ]
        if not free:
            free = [len(buffers)]
            buffers.append(aligned(*form))
            busy_until.append(0)
        places[step.name], busy_until[free[0]] = buffers[free[0]], last_read[step.name]
    return {**places, steps[-1].name: out}
