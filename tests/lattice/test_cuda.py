"""The GPU's kernels, without a GPU. The simulator replaces the compiler, so each has a process."""

import os
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from tocsin.dispersion.lattice.averages import GAS
from tocsin.dispersion.lattice.device import device_named
from tocsin.dispersion.lattice.state import Lattice, Setup
from tocsin.dispersion.lattice.walls import Drag
from tocsin.errors import InputError

needs_extra = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the extra gpu")


def tiny():
    solid = np.zeros((5, 4, 16), bool)
    solid[2, :2, 5:8] = True
    inflow = np.random.default_rng(0).uniform(0.02, 0.08, (3, 3, 4, 16)).astype(np.float32)
    return Lattice.of(Setup(solid, inflow, 0.4, np.full(5, 1e-3), 0.2, Drag(0.1, 0.05)))


def outcome(name):
    lattice = tiny()
    device = device_named(name)(lattice)
    wind, gas, sums = (device.upload(lattice.fields(count)) for count in (4, 1, GAS + 1))
    at = lattice.first + np.array([1 * 64 + 16 + 6, 3 * 64 + 32 + 9])
    device.add(gas, at, np.float32([1, 2]))
    device.advance(0, 3, wind)
    device.carry(wind, gas)
    device.accumulate(sums, wind, gas, 1)
    means = lattice.cells(device.download(sums)) * (lattice.cells(lattice.kind) > 0)
    return np.r_[device.download(device.lattice.f), means.ravel(), device.take(gas, at)]


def compile_all():
    from numba import cuda, typeof

    from tocsin.dispersion.lattice import gpu

    # Numba asks the driver what to compile the inlined functions for.
    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(8, 0))
    lattice = tiny()
    f, at = lattice.f, lattice.row_faces
    for kernel, *arguments in (
        (gpu.step_cells, lattice, f, tuple(lattice.slots[0].astype(np.uint64)), at, 0, True),
        (gpu.step_walls, lattice, 0),
        (gpu.find_fluxes, lattice, f, f, f, 0, 0),
        (gpu.apply_fluxes, lattice, f, f, 0, 0),
        (gpu.add_to_sums, f, f, f, 0, 0),
        (gpu.scatter, f, at, f),
        (gpu.gather, f, at, f),
        (gpu.find_excess, f, 0, f[0], f),
    ):
        ptx, _ = cuda.compile_ptx(kernel, tuple(map(typeof, arguments)), cc=(8, 0))
        assert ".entry" in ptx
        assert "st.global" in ptx
        assert "sqrt.rn.f64" not in ptx  # slow on most GPUs
        assert "div.rn.f64" not in ptx


def apart(*arguments, **environment):
    subprocess.run([sys.executable, __file__, *arguments], env=os.environ | environment, check=True)


@needs_extra
def test_kernels_compile_to_ptx():
    apart()


@needs_extra
def test_simulated_gpu_agrees_with_the_cpu(tmp_path):
    apart(tmp_path / "gpu.npy", NUMBA_ENABLE_CUDASIM="1")
    np.testing.assert_allclose(np.load(tmp_path / "gpu.npy"), outcome("cpu"), rtol=1e-5, atol=1e-7)


@needs_extra
def test_missing_gpu_names_the_extra(monkeypatch):
    monkeypatch.setattr("tocsin.dispersion.lattice.gpu.is_available", lambda: False)
    with pytest.raises(InputError, match=r"pip install 'tocsin\[gpu\]'.*No GPU"):
        device_named("cuda")


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    monkeypatch.delitem(sys.modules, "tocsin.dispersion.lattice.gpu", raising=False)
    monkeypatch.delattr("tocsin.dispersion.lattice.gpu", raising=False)
    with pytest.raises(InputError, match=r"pip install 'tocsin\[gpu\]'.*not installed"):
        device_named("cuda")


def test_unknown_device_lists_the_right_ones():
    with pytest.raises(InputError, match="cpu or cuda"):
        device_named("gpu")


if __name__ == "__main__":
    if sys.argv[1:]:
        from tocsin.dispersion.lattice import gpu

        gpu.recorded = lambda launches: lambda: launches(0)  # the simulator has no graphs
        np.save(sys.argv[1], outcome("cuda"))
    else:
        compile_all()
