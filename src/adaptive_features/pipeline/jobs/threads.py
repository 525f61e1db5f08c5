"""How many threads the numerical libraries use. Each reads its variable once, when it loads."""

import os

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NPROC",  # JAX
    "TORCHINDUCTOR_COMPILE_THREADS",
)


def use_threads(count: int) -> None:
    os.environ |= dict.fromkeys(_VARIABLES, str(count))
