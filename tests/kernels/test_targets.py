"""The kernels on other CPUs than this one. Each target needs a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="The other targets are x86's.")
KERNEL_TESTS = str(Path(__file__).parents[1] / "rows" / "test_dense.py")

# The code for Arm is written in portable LLVM, so this CPU can run it too. It is then compiled for Arm as well.
AS_ARM = f"""
import importlib, pkgutil, re, sys
from unittest import mock

import llvmlite.binding as llvm
import pytest

TRIPLE = "aarch64-unknown-linux-gnu"
with mock.patch("kentroid.kernels.numba_internals.TARGET", (TRIPLE, "generic", "")):
    import kentroid.kernels.target
from kentroid.kernels import jit

for module in pkgutil.iter_modules(kentroid.kernels.__path__):
    if not module.ispkg:
        importlib.import_module("kentroid.kernels." + module.name)
import kentroid.algorithms.starts  # The whole fits.
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu="neoverse-n1")
vectors = 0
for kernel in list(jit.Kernel.unloaded):
    kernel.load()
    [source] = kernel.dispatcher.inspect_llvm().values()
    assert "llvm.x86" not in source and " asm " not in source, kernel.function
    module = llvm.parse_assembly(re.sub(r"(?m)^target .*$", "", source))
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    vectors += machine.emit_assembly(module).count(".4s")
assert vectors > 1000
sys.exit(pytest.main(["-q", {KERNEL_TESTS!r}]))
"""


def run_for(cpu, features, *arguments, **environment):
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features} | environment
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize(
    ("cpu", "features"),
    [
        ("generic", ""),
        ("haswell", "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"),
        ("alderlake", "+avx,+avx2,+fma,+avxvnni"),
        ("skylake-avx512", "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512dq,+avx512vl"),
    ],
)
def test_kernels_match_the_reference_on(cpu, features):
    from llvmlite.binding import get_host_cpu_features

    if not all(get_host_cpu_features().get(feature[1:]) for feature in features.split(",") if feature):
        pytest.skip(f"This CPU cannot run code for {cpu}.")
    run_for(cpu, features, "-m", "pytest", "-q", KERNEL_TESTS)


def test_every_kernel_compiles_for_arm(tmp_path):
    run_for("generic", "", "-c", AS_ARM, NUMBA_CACHE_DIR=str(tmp_path))
