"""Fused functions, and their gradients."""

import numpy as np
import pytest
import torch

import skudo


def test_it_is_traced_once_for_each_set_of_dtypes():
    traced = []

    @skudo.fuse
    def centre(a, scale):
        """Its docstring."""
        traced.append(a.dtype)
        return (a - skudo.amax(a, axis=-1, keepdims=True)) * scale

    for shape, dtype, scale in ((3, 4), np.float32, 2), ((5,), np.float32, 0.5), ((2, 2), np.float64, 3):
        a = np.random.default_rng(0).random(shape).astype(dtype)
        np.testing.assert_array_equal(centre(a, scale), (a - a.max(-1, keepdims=True)) * scale, strict=True)
    assert traced == ["f32", "f64"] and (centre.__name__, centre.__doc__) == ("centre", "Its docstring.")


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (1 - a) * b // 2 % 5 + abs(-b),
        lambda a, b: ((a > 3) & ~(b == 1) | (a < b)).astype(np.int8) << 2,
        lambda a, b: a - a.mean(),
        lambda a, b: a.sum(1).max(0) + b,
        lambda a, b: (a * b).sum(-1).argmax(axis=1),
        lambda a, b: (a.sum(0) * a, a.min((0, 2))),
        lambda a, b: b * 2,
    ],
)
def test_it_gives_what_numpy_does(function):
    a, b = np.arange(24.0).reshape(2, 3, 4), np.arange(4.0)
    got, want = skudo.fuse(function)(a, b), function(a, b)
    for own, wanted in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        np.testing.assert_array_equal(own, wanted, strict=True)


def test_outputs_may_be_inputs_and_functions_may_nest():
    double = skudo.fuse(lambda x: x * np.float32(2))
    swap = skudo.fuse(lambda a, b: (double(b), a))
    a, b = np.ones(3), np.full(3, 5.0)
    swap(a, b, out=(a, b))
    assert (a == 10).all() and (b == 1).all()
    with pytest.raises(ValueError, match="overlap"):
        swap(a, b, out=(a, a))


def test_gradients_match_pytorchs():
    def loss(ops, x, weight, unused, scale):
        y = ops.softmax(ops.tanh(x * weight) * scale, -1)
        return y, (y * x).sum(-1), x > 0

    torch.manual_seed(0)
    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((3, 2, 5), (5,), (1,))
    ]
    fused = skudo.fuse(lambda *operands: loss(skudo, *operands))
    gradients = []
    for y, total, _ in fused(*inputs, 3.0), loss(torch, *inputs, 3.0):
        gradients.append(torch.autograd.grad((y * y).sum() + total.exp().sum(), inputs, allow_unused=True))
    torch.testing.assert_close(*gradients)
    assert torch.autograd.gradcheck(skudo.rms_norm, inputs[:2])
    assert torch.autograd.gradcheck(lambda x: skudo.sum(skudo.mul(x, 2), axis=1), inputs[:1])


def test_autograd_notices_an_overwritten_tensor():
    x, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    y = (x * saved).sum()
    skudo.add(saved, 1, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def many_steps(a, _):
    for _ in range(50_000):
        a = a + a
    return a


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda a, b: max(b, a), TypeError, "`if`"),
        (lambda a, b: a + np.ones(3), TypeError, "only its arguments"),
        (lambda a, b: np.exp(a), TypeError, "ufuncs"),
        (lambda a, b: 1, TypeError, "must return"),
        (lambda a, b: a + b.astype("f32"), TypeError, "f32"),
        (lambda a, b: a - a.sum(-1), ValueError, "keepdims=True"),
        (lambda a, b: (a + 1, b + 1), ValueError, "one shape"),
        (many_steps, ValueError, "256"),
    ],
)
def test_mistakes_name_their_cause(function, error, cause):
    with pytest.raises(error, match=cause):
        skudo.fuse(function)(np.ones((3, 3)), np.ones(3))
