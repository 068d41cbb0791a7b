"""The shapes in which the kernels work. They follow sweeps of the benchmark on an H100."""

from kentroid.kernels.gpu.launch import next_power_of_2, row_tile

HELD_DEPTH = 128  # Codes up to this long stay on the chip while all centres pass.
WIDEST_TILE = 256


def code_depth(d: int) -> int:
    return max(16, next_power_of_2(d)) if d <= HELD_DEPTH else d + -d % 64


def code_step(depth: int) -> int:
    return depth if depth <= HELD_DEPTH else 64


def screen_tile(depth: int, k: int, roomy: bool) -> dict[str, int]:
    tile = {"ROWS": 128, "CENTERS": 64, "STEP": code_step(depth), "WIDTH": 32, "num_warps": 4, "num_stages": 3}
    if depth > HELD_DEPTH:  # Rows are read again for each tile of centres, so the wider the better.
        return tile | {"CENTERS": WIDEST_TILE, "num_warps": 8} if roomy and k > 128 else tile
    # A cap on registers fits one more program on each processor, whose products then overlap the others' comparisons.
    return tile | ({"WIDTH": 16, "num_stages": 1, "maxnreg": 128} if k <= 64 else {"num_stages": 2, "maxnreg": 168})


def recheck_tile(d: int, k: int, roomy: bool) -> dict[str, int]:
    steps = {"STEP": code_step(code_depth(d)), "EXACT_STEP": min(32 if d <= 64 else 64, next_power_of_2(d))}
    if d > HELD_DEPTH and roomy and k > 128:
        return steps | {"ROWS": 128, "CENTERS": WIDEST_TILE, "WORDS": 32, "num_warps": 8, "num_stages": 4}
    return steps | {"ROWS": 64, "CENTERS": 128, "WORDS": 4 if k <= 128 else 32, "num_stages": 2 + (d > HELD_DEPTH)}


def update_tile(d: int) -> dict[str, int]:
    if d <= 8:
        return row_tile(d, 128) | {"BLOCK": 256, "num_warps": 1}
    if d <= 64:
        return row_tile(d, 256) | {"BLOCK": 128, "num_warps": 1}
    return row_tile(d, 512) | {"BLOCK": 256} if d <= 128 else row_tile(d, 1024, 256) | {"BLOCK": 128}
