import sys

import pytest

from geoinfer.runtimes import choice, gpu
from geoinfer.runtimes.cuda import CudaRuntime
from tensorrt_stand_in import StandIn


@pytest.fixture
def restart():
    """Forget the open runtimes, as a new process would: before and after the test, and when called."""

    def forget():
        choice._best_runtime.cache_clear()
        choice._gpu_runtime.cache_clear()

    forget()
    yield forget
    forget()


@pytest.fixture
def stand_in(monkeypatch, tmp_path, restart):
    """A machine with TensorRT and a GPU, and an empty engine cache."""
    machine = StandIn()
    for name, module in machine.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(gpu, "gpu_name", lambda: "Stand-in 9.0")
    monkeypatch.setattr(CudaRuntime, "is_installed", staticmethod(lambda: False))
    monkeypatch.setenv("GEOINFER_CACHE", str(tmp_path / "cache"))
    _unload_calls()
    yield machine
    _unload_calls()


def _unload_calls():
    sys.modules.pop("geoinfer.runtimes.tensorrt_calls", None)
    vars(sys.modules["geoinfer.runtimes"]).pop("tensorrt_calls", None)
