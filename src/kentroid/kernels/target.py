"""What the CPU that Numba compiles for can do.

This asks Numba's target and not the host, because LLVM aborts the process on an instruction that its target lacks.
"""

from kentroid.kernels.numba_internals import TARGET

_TRIPLE, _, _FEATURES = TARGET

X86 = _TRIPLE.startswith("x86_64")


def _has(feature: str) -> bool:
    return X86 and f"+{feature}" in _FEATURES.split(",")


AVX512 = _has("avx512bw")
AVX2 = _has("avx2")
BYTE_DOT = _has("avx512vnni") if AVX512 else _has("avxvnni")

# 32-bit lanes in one vector register, and how many such registers there are.
REGISTER_LANES = 16 if AVX512 else 8 if AVX2 else 4
REGISTERS = 16 if X86 and not AVX512 else 32
