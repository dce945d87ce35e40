"""Entry point. It clears the BLAS overrides, so it must run before NumPy is imported."""

import os

if __name__ == "__main__":
    # These pin OpenBLAS to a slower kernel, which would handicap the peers.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)

    from .cli import main

    raise SystemExit(main())
