"""Compiles every kernel for real cards, which takes no GPU, in a process where the interpreter is off."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest

torch = pytest.importorskip("torch", reason="needs the gpu extra")
triton = pytest.importorskip("triton", reason="needs the gpu extra")


# Of the cards that are supported, Hopper has the most shared memory and sm_86 the least.
@pytest.mark.parametrize(
    ("capability", "most_shared_bytes"), [(90, 227 * 1024), (86, 99 * 1024)], ids=["sm_90", "sm_86"]
)
def test_every_kernel_compiles_and_fits(capability, most_shared_bytes):
    command = [sys.executable, __file__, str(capability), str(most_shared_bytes)]
    printed = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "0"})
    kernels = json.loads(printed)
    assert {name for name, _, _ in kernels} == {
        "all_distances", "read_sums", "update", "encode_centers", "encode_rows", "labelled_distances", "recheck",
        "screen", "sift", "sum_gains", *["label_directly"] * (capability == 90),
    }  # fmt: skip
    for name, shared_bytes, on_tensor_cores in kernels:
        assert shared_bytes <= most_shared_bytes
        assert on_tensor_cores == (name in ("screen", "recheck", "sum_gains"))


def compile_all(capability, most_shared_bytes):
    import warnings
    from types import SimpleNamespace

    import numpy as np
    from triton.backends.compiler import GPUTarget

    from kentroid.kernels.gpu.launch import Launch
    from kentroid.rows.gpu import assigner
    from kentroid.rows.gpu.dense import GpuRows
    from kentroid.rows.gpu.device import Chip
    from kentroid.rows.gpu.steps import ResidentSteps

    warnings.simplefilter("error", UserWarning)
    target, kernels = GPUTarget("cuda", capability, 32), []
    assigner.chip = lambda device: Chip.of(100, most_shared_bytes, divmod(capability, 10))
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_target=lambda: target, get_current_device=int, get_current_stream=int)
    )

    def launch(kernel, grid, *arguments, **options):
        Launch(kernel, grid[0], *arguments, **options).start(0)

    def record(compiled, *arguments, stream):
        for value, kind in zip(arguments, compiled.src.signature.values(), strict=True):
            assert kind == "constexpr" or type(value) is (float if kind == "fp32" else int)
        kernels.append(
            (
                compiled.name,
                compiled.metadata.shared,
                ("wgmma" if capability == 90 else "mma.sync") in compiled.asm["ptx"],
            )
        )

    triton.JITFunction.__getitem__ = lambda kernel, grid: partial(launch, kernel, grid)
    triton.compiler.CompiledKernel.__getitem__ = lambda compiled, grid: partial(record, compiled)
    for d, k, dtype in [(3, 8, torch.bfloat16), (128, 300, torch.float16), (200, 300, torch.float32)]:
        X = torch.randn(k, d).to(dtype)
        GpuRows(X, None, 1, to_host=True).predict(X.double().numpy())
    opened_rows, centers = GpuRows(X, np.ones(k), 1, to_host=True), X.double().numpy()
    opened_rows.nearest(centers)
    steps = ResidentSteps(opened_rows._quantized, opened_rows._weights, k, False)
    for call in (steps.sums.update, steps.sums.update, steps.sums.reopen):
        call()
    seeding = opened_rows.seeding()
    seeding.offer(np.arange(3))
    seeding.gain(0)
    return kernels


if __name__ == "__main__":
    print(json.dumps(compile_all(*map(int, sys.argv[1:]))))
