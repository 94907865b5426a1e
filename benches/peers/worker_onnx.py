"""ONNX Runtime: a session with its inputs and output bound. A scalar is a constant of the graph."""

from functools import partial

import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from rows import Array, Row
from worker import Kernel, serve

OPSET = 21
NODES: dict[str, tuple[str, dict[str, int | str]]] = {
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
}


def prepare(row: Row, a: Array, b: Array, out: Array) -> Kernel | None:
    if not _is_in_opset(row):
        return None
    try:
        session = onnxruntime.InferenceSession(_model(row, a, b), providers=["CPUExecutionProvider"])
    except NoKernel:
        return None

    arrays = {"a": a, "b": b, "out": out}
    binding = session.io_binding()
    for name in [*(argument.name for argument in session.get_inputs()), "out"]:
        bind = binding.bind_output if name == "out" else binding.bind_input
        array = arrays[name]
        bind(name, "cpu", 0, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.ctypes.data)
    # The binding holds bare pointers. Closing over `arrays` keeps their memory alive.
    return Kernel(partial(session.run_with_iobinding, binding), lambda: arrays["out"])


def _is_in_opset(row: Row) -> bool:
    if row.op not in NODES or (row.op == "mod" and not row.is_integer):
        return False
    element = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(row.dtype)).lower()
    return f"tensor({element})" in onnx.defs.get_schema(NODES[row.op][0], OPSET).inputs[0].types


def _model(row: Row, a: Array, b: Array) -> bytes:
    inputs, constants, nodes, operands = [], [], [], []
    for name, spec, stored in (("a", row.a, a), ("b", row.b, b)):
        if spec.scalar is None:
            element = helper.np_dtype_to_tensor_dtype(row.dtype)
            inputs.append(helper.make_tensor_value_info(name, element, stored.shape))
        else:
            constants.append(numpy_helper.from_array(stored, name))
        operands.append(f"{name}_transposed" if spec.transposed else name)
        if spec.transposed:
            nodes.append(helper.make_node("Transpose", [name], [operands[-1]], perm=spec.axes))

    node, attributes = NODES[row.op]
    nodes.append(helper.make_node(node, operands, ["out"], **attributes))
    out = helper.make_tensor_value_info("out", helper.np_dtype_to_tensor_dtype(row.result_dtype), row.shape)
    graph = helper.make_graph(nodes, row.op, inputs, [out], constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    serve(onnxruntime.__version__, prepare)
