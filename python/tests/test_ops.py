"""Ops against NumPy and PyTorch, over dtypes, shapes and strides."""

import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes

import skudo

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
EXACT = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "maximum": np.maximum, "lt": np.less}


@st.composite
def strided(draw, shape, dtype, signs=(1, -1)):
    """Whole numbers, in memory whose axes are permuted, reversed and have gaps."""
    steps = [draw(st.sampled_from(signs)) * draw(st.integers(1, 2)) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    room = [shape[axis] * abs(steps[axis]) for axis in order]
    stored = np.random.default_rng(draw(st.integers(0, 999))).integers(0, 9, room).astype(dtype)
    return np.asarray(stored).transpose(np.argsort(order))[
        (*(slice(None, None, step) for step in steps), ...)
    ]


@given(st.data(), st.sampled_from(sorted(EXACT)), st.sampled_from(INTEGERS + FLOATS))
def test_binary_ops_match_numpy(data, name, dtype):
    (first, second), shape = data.draw(
        shapes.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=40, max_dims=3)
    )
    a, b = data.draw(strided(first, dtype)), data.draw(strided(second, dtype))
    want, op = EXACT[name](a, b), getattr(skudo, name)
    np.testing.assert_array_equal(op(a, b), np.asarray(want), strict=True)
    out = data.draw(strided(shape, want.dtype))
    assert op(a, b, out=out) is out
    np.testing.assert_array_equal(out, want)
    np.testing.assert_array_equal(op(3, b), EXACT[name](dtype(3), b))


@given(st.data(), st.sampled_from(["sum", "mean", "var", "amax", "amin", "argmax"]), st.booleans())
def test_reductions_match_numpy(data, name, keepdims):
    shape = data.draw(shapes.array_shapes(min_dims=1, max_dims=4, max_side=7))
    a = data.draw(strided(shape, np.float64))
    one = st.integers(-len(shape), len(shape) - 1) | st.none()
    axis = data.draw(one if name == "argmax" else one | shapes.valid_tuple_axes(len(shape)))
    want, op = np.asarray(getattr(np, name)(a, axis=axis, keepdims=keepdims)), getattr(skudo, name)
    np.testing.assert_allclose(op(a, axis, keepdims=keepdims), want, rtol=1e-12, strict=True)
    out = data.draw(strided(want.shape, want.dtype))
    np.testing.assert_allclose(op(a, axis=axis, keepdims=keepdims, out=out), want, rtol=1e-12)


@given(st.data(), st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]))
def test_row_ops_match_pytorch(data, dtype):
    shape = data.draw(shapes.array_shapes(max_dims=3, max_side=40))
    x = torch.from_numpy(data.draw(strided(shape, np.float64, signs=[1]))).to(dtype)
    weight, axis = (
        torch.linspace(-1, 2, shape[-1], dtype=dtype),
        data.draw(st.integers(-len(shape), len(shape) - 1)),
    )
    exact, exact_weight, functional = x.double(), weight.double(), torch.nn.functional
    for got, want in [
        (skudo.softmax(x, axis), exact.softmax(axis)),
        (skudo.log_softmax(x), exact.log_softmax(-1)),
        (skudo.rms_norm(x, weight, 1e-6), functional.rms_norm(exact, shape[-1:], exact_weight, 1e-6)),
        (
            skudo.layer_norm(x, weight, weight),
            functional.layer_norm(exact, shape[-1:], exact_weight, exact_weight),
        ),
        (skudo.gelu(x), functional.gelu(exact)),
    ]:
        torch.testing.assert_close(got, want.to(dtype))


@given(st.data())
def test_an_input_that_overlaps_the_output_gives_numpys_result(data):
    ours, theirs = np.arange(300.0), np.arange(300.0)
    starts = [data.draw(st.integers(100, 104)) for _ in range(3)]
    steps = [data.draw(st.sampled_from([-1, 1, 2])) for _ in range(3)]
    for add, buffer in (skudo.add, ours), (np.add, theirs):
        a, b, out = (buffer[start::step][:90] for start, step in zip(starts, steps, strict=True))
        add(a, b, out=out)
    np.testing.assert_array_equal(ours, theirs)


def test_a_reduction_may_write_over_its_input():
    x = np.arange(12.0).reshape(3, 4)
    want = skudo.softmax(x, axis=0)
    np.testing.assert_array_equal(skudo.softmax(x.copy(), axis=0, out=x), want)
    np.testing.assert_array_equal(skudo.softmax(x, axis=0), skudo.softmax(x, axis=0, out=x))
    np.testing.assert_array_equal(x.sum(0), skudo.sum(x, 0, out=x[0]))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_come_and_go(name):
    x = np.linspace(-9, 9, 101, dtype=np.float32)
    narrow = skudo.cast(x, getattr(ml_dtypes, name))
    np.testing.assert_array_equal(narrow, x.astype(getattr(ml_dtypes, name)), strict=True)
    tensor = skudo.cast(torch.from_numpy(x), getattr(torch, name))
    assert tensor.dtype == getattr(torch, name)
    np.testing.assert_array_equal(skudo.cast(tensor, "f32").numpy(), skudo.cast(narrow, np.float32))


def test_every_op_is_a_function_that_runs():
    first = {}
    for sku in skudo.skus():
        first.setdefault(sku.name, sku)
    for name, sku in first.items():
        function = getattr(skudo, name)
        assert function.__name__ == name and sku.input in function.__doc__
        assert pickle.loads(pickle.dumps(function)) is function
        parameters = inspect.signature(function).parameters
        ones = skudo.cast(np.ones((2, 2)), sku.input)
        operands = [ones for own in parameters.values() if own.kind == own.POSITIONAL_ONLY]
        if name.startswith("lerp"):
            operands[2] = 0.5
        elif name == "where":
            operands[0] = np.ones((2, 2), bool)
        elif name.startswith("wide_matmul"):
            operands[1] = skudo.cast(ones, name[-2:])
        results = function(*operands, *([sku.output] if "dtype" in parameters else []))
        result = results[0] if isinstance(results, tuple) else results
        assert result.dtype == skudo.cast(ones, sku.output).dtype, name


def test_products_and_gradients():
    a, b = np.arange(-6, 6, dtype=np.int8).reshape(3, 4) * 20, np.arange(8, dtype=np.int8).reshape(2, 4).T
    np.testing.assert_array_equal(skudo.matmul(a, b), a @ b, strict=True)
    np.testing.assert_array_equal(skudo.wide_matmul_i8(a, b), a.astype(np.int32) @ b, strict=True)
    x = np.arange(6.0).reshape(2, 3)
    da, db = skudo.mul_grad(x, x[0], x)
    assert (da == x * x[0]).all() and (db == (x * x).sum(0)).all()
    da, db = skudo.mul_grad(x, 2, x)
    assert (da == 2 * x).all() and db is None


def test_other_buffers_and_odd_arrays_are_read():
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    np.testing.assert_array_equal(skudo.add(unaligned, np.array([1, 2], ">f8")), [1.0, 2.0], strict=True)
    out = bytearray(2)
    assert skudo.add(b"ab", np.uint8(1), out=out) is out and out == b"bc"


X = np.ones((2, 3), np.float32)
LEARNED = torch.ones(3, requires_grad=True)
SHRUNK = torch.ones(9)[4:]
SHRUNK.untyped_storage().resize_(32)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: skudo.add(X, X.astype(np.float64)), TypeError, "f64"),
        (lambda: skudo.exp(X.astype(np.int32)), TypeError, "i32"),
        (lambda: skudo.exp(X.astype(np.complex64)), TypeError, "complex64"),
        (lambda: skudo.add(X, [1]), TypeError, "list"),
        (lambda: skudo.add(X), TypeError, "operands"),
        (lambda: skudo.add(X, X, axis=0), TypeError, "no axis"),
        (lambda: skudo.exp(np.ma.array(X)), TypeError, "mask"),
        (lambda: skudo.add(1, 2), ValueError, "needs an array"),
        (lambda: skudo.add(X, X.T), ValueError, "broadcast"),
        (lambda: skudo.add(X.astype(np.uint8), 256), ValueError, "256"),
        (lambda: skudo.sum(X, axis=2), ValueError, "axis 2"),
        (lambda: skudo.sum(X, axis=(0, -2)), ValueError, "twice"),
        (lambda: skudo.amax(X[:0]), ValueError, "amax"),
        (lambda: skudo.exp(np.ones([1] * 9)), ValueError, "8"),
        (lambda: skudo.exp(X, out=np.broadcast_to(X, X.shape)), ValueError, "read-only"),
        (lambda: skudo.exp(X, out=torch.ones(3).expand(2, 3)), ValueError, "overlap"),
        (lambda: skudo.exp(X[0], out=np.zeros(13, np.uint8)[1:].view(np.float32)), ValueError, "misaligned"),
        (lambda: skudo.exp(X, out=np.ones((2, 3))), TypeError, "f64"),
        (lambda: skudo.exp(X, out=1), TypeError, "must be an array"),
        (lambda: skudo.exp(SHRUNK), ValueError, "freed"),
        (lambda: skudo.exp(torch._efficientzerotensor(3)), ValueError, "memory"),
        (lambda: skudo.exp(LEARNED, out=torch.ones(3)), ValueError, "gradient"),
    ],
)
def test_mistakes_name_their_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
