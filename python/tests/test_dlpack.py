"""Capsules made by hand, with what real libraries seldom give, on the CPU and on a CUDA driver."""

import ctypes as c
import os

import numpy as np
import pytest

import skudo


class Managed(c.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context_and_deleter", c.c_void_p * 2),
        ("flags", c.c_uint64),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Foreign:
    """An array of f32."""

    def __init__(
        self, data, shape, strides=None, *, offset=0, device=(1, 0), flags=0, name=b"dltensor_versioned"
    ):
        items = [own and (c.c_int64 * len(own))(*own) for own in (shape, strides)]
        self.tensor = Managed((1, 0), (), flags, data, device, len(shape), (2, 32, 1, 0), *items, offset)
        self.name, self.streams = name, []

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, stream, max_version=None):
        self.streams.append(stream)
        new = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
        return new(
            c.addressof(self.tensor) + (Managed.data.offset if self.name == b"dltensor" else 0),
            self.name,
            None,
        )


def test_null_strides_negative_strides_and_a_byte_offset():
    x = np.arange(8, dtype=np.float32)
    for name in b"dltensor", b"dltensor_versioned":
        rows = Foreign(x.ctypes.data, (2, 3), offset=8, name=name)
        backwards = Foreign(x.ctypes.data, (3,), (-2,), offset=28, name=name)
        np.testing.assert_array_equal(skudo.add(rows, backwards), x[2:].reshape(2, 3) + x[7:2:-2])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"flags": 1}, "read-only"),
        ({"name": b"dltensor"}, "read-only"),
        ({"offset": 1}, "multiple of 4"),
        ({"device": (2, 0)}, "different devices"),
        ({"device": (8, 0)}, "device type 8"),
        ({"strides": (1 << 62,)}, "overflows"),
    ],
)
def test_a_wrong_output_is_refused(settings, cause):
    x, out = np.ones(2, np.float32), np.zeros(3, np.float32)
    with pytest.raises(ValueError, match=cause):
        skudo.neg(x, out=Foreign(out.ctypes.data, (2,), **settings))
    assert not out.any()


@pytest.fixture(scope="module")
def cuda():
    try:
        driver = c.CDLL("libcuda.so.1")
    except OSError as error:
        assert "CI" not in os.environ, error
        pytest.skip("this needs a CUDA driver, such as scripts/simulated-gpus gives")
    context = c.c_void_p()
    assert (
        driver.cuInit(0)
        == driver.cuDevicePrimaryCtxRetain(c.byref(context), 0)
        == driver.cuCtxSetCurrent(context)
        == 0
    )
    return driver


def upload(cuda, x):
    address = c.c_void_p()
    assert cuda.cuMemAlloc_v2(c.byref(address), c.c_size_t(x.nbytes)) == 0
    assert cuda.cuMemcpyHtoDAsync_v2(address, c.c_void_p(x.ctypes.data), c.c_size_t(x.nbytes), None) == 0
    assert cuda.cuStreamSynchronize(None) == 0
    return Foreign(address, x.shape, device=(2, 0))


def download(cuda, array, shape, stream=None):
    x = np.empty(shape, np.float32)
    pointers = c.c_void_p(x.ctypes.data), c.c_void_p(array.tensor.data)
    assert (
        cuda.cuMemcpyDtoHAsync_v2(*pointers, c.c_size_t(x.nbytes), stream)
        == cuda.cuStreamSynchronize(stream)
        == 0
    )
    return x


def test_cuda_gives_the_cpus_bits(cuda):
    x = np.random.default_rng(0).random((700, 5), np.float32)
    for function in skudo.exp, skudo.softmax, skudo.fuse(lambda a: a - a.mean(0)):
        on_gpu = upload(cuda, x)
        assert function(on_gpu, out=on_gpu) is on_gpu and on_gpu.streams == [1, 1]
        np.testing.assert_array_equal(download(cuda, on_gpu, x.shape), function(x))
    with pytest.raises(ValueError, match="pass out"):
        skudo.exp(on_gpu)
    assert skudo.skus("cuda") == skudo.skus()


def test_pytorchs_tensors_run_on_its_current_stream(cuda, monkeypatch):
    """PyTorch cannot use a simulated driver, so a tensor here only claims to be on a GPU."""
    import torch

    class OnGpu(torch.Tensor):
        device = torch.device("cuda")

    stream, on_gpu = c.c_void_p(), upload(cuda, np.ones(4, np.float32))
    assert cuda.cuStreamCreate(c.byref(stream), 1) == 0
    monkeypatch.setattr(torch, "to_dlpack", lambda _: on_gpu.__dlpack__(None))
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda _: type("Stream", (), {"cuda_stream": stream.value})
    )
    tensor = torch.ones(4).as_subclass(OnGpu)
    skudo.add(tensor, 2, out=tensor)
    # The simulator runs work only when its own stream is waited for.
    assert (download(cuda, on_gpu, 4, stream) == 3).all()
