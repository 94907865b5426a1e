"""ONNX Runtime: a session with its inputs and output bound. A scalar is a constant of the graph."""

import os
from functools import lru_cache, partial

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.helper import np_dtype_to_tensor_dtype as element_type
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from rows import MATVEC, Row
from specs import Array
from steps import EPS, Step
from worker import Kernel, serve

OPSET = 23
SAME_NAMES = """neg abs sqrt exp log tanh sigmoid floor ceil round sign relu sin cos tan asin acos atan sinh cosh
asinh acosh atanh erf gelu softplus"""
NODES: dict[str, tuple[str, dict[str, float | str]]] = {
    "add": ("Add", {}),
    "sub": ("Sub", {}),
    "mul": ("Mul", {}),
    "div": ("Div", {}),
    "mod": ("Mod", {"fmod": 0}),
    "remainder": ("Mod", {"fmod": 1}),
    "pow": ("Pow", {}),
    "minimum": ("Min", {}),
    "maximum": ("Max", {}),
    "eq": ("Equal", {}),
    "gt": ("Greater", {}),
    "ge": ("GreaterOrEqual", {}),
    "lt": ("Less", {}),
    "le": ("LessOrEqual", {}),
    "bitwise_and": ("BitwiseAnd", {}),
    "bitwise_or": ("BitwiseOr", {}),
    "bitwise_xor": ("BitwiseXor", {}),
    "bitwise_left_shift": ("BitShift", {"direction": "LEFT"}),
    "bitwise_right_shift": ("BitShift", {"direction": "RIGHT"}),
    "matmul": ("MatMul", {}),
    "cast": ("Cast", {}),
    "sum": ("ReduceSum", {}),
    "amax": ("ReduceMax", {}),
    "argmax": ("ArgMax", {}),
    "softmax": ("Softmax", {}),
    "log_softmax": ("LogSoftmax", {}),
    "rms_norm": ("RMSNormalization", {"epsilon": EPS}),
    "layer_norm": ("LayerNormalization", {"epsilon": EPS}),
    "wide_matmul_i8": ("MatMulInteger", {}),
    "gelu_tanh": ("Gelu", {"approximate": "tanh"}),
    "is_nan": ("IsNaN", {}),
    "is_inf": ("IsInf", {}),
    **{op: (op.title(), {}) for op in SAME_NAMES.split()},
}


def prepare(row: Row, stored: dict[str, Array], out: Array) -> Kernel | None:
    if not row.steps or not all(map(_is_in_opset, row.steps)):
        return None
    try:
        session = _session(_model(row))
    except NoKernel:
        return None

    result = row.steps[-1].name
    arrays = {**stored, result: out}
    binding = session.io_binding()
    for name in [*(argument.name for argument in session.get_inputs()), result]:
        bind = binding.bind_output if name == result else binding.bind_input
        array = arrays[name]
        bind(name, "cpu", 0, element_type(array.dtype), array.shape, array.ctypes.data)
    # The binding holds bare pointers. Closing over `arrays` keeps their memory alive.
    return Kernel(partial(session.run_with_iobinding, binding), lambda: arrays[result])


@lru_cache(maxsize=1)
def _session(model: bytes) -> onnxruntime.InferenceSession:
    """Both sets of buffers share one, since two sessions' spinning threads would slow each other."""
    options = onnxruntime.SessionOptions()
    # It does not read this variable itself. 0 leaves the choice to it.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _is_in_opset(step: Step) -> bool:
    if step.op not in NODES or (step.op == "mod" and not step.is_integer):
        return False
    element = onnx.TensorProto.DataType.Name(element_type(step.dtype)).lower()
    return f"tensor({element})" in onnx.defs.get_schema(NODES[step.op][0], OPSET).inputs[0].types


def _model(row: Row) -> bytes:
    inputs, nodes, viewed = [], [], {}
    constants: list[onnx.TensorProto] = []
    for name, spec in row.operands.items():
        if spec.scalar is None:
            inputs.append(
                helper.make_tensor_value_info(name, element_type(row.dtype_of(spec)), spec.stored_shape)
            )
        if spec.transposed:
            viewed[name] = f"{name}_transposed"
            nodes.append(helper.make_node("Transpose", [name], [viewed[name]], perm=spec.axes))

    for step in row.steps:
        names = []
        for argument in step.arguments:
            if isinstance(argument, str):
                names.append(viewed.get(argument, argument))
            else:
                names.append(f"number{len(constants)}")
                constants.append(numpy_helper.from_array(np.array(argument, step.dtype), names[-1]))
        node, attributes = NODES[step.op]
        target = {"to": element_type(step.result_dtype)} if step.op == "cast" else {}
        if step.op == "argmax":
            target = {"axis": step.axis}
        elif node.startswith("Reduce"):
            names.append(f"number{len(constants)}")
            constants.append(numpy_helper.from_array(np.array([step.axis]), names[-1]))
        nodes.append(helper.make_node(node, names, [step.name], **attributes, **target))
    if row.what == MATVEC:
        nodes = [
            helper.make_node("Unsqueeze", ["b", constants[0].name], ["column"]),
            helper.make_node("MatMul", ["a", "column"], [row.steps[-1].name]),
        ]

    out = helper.make_tensor_value_info(row.steps[-1].name, element_type(row.result_dtype), row.shape)
    graph = helper.make_graph(nodes, row.what, inputs, [out], constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    serve(onnxruntime.__version__, prepare)
