"""`python -m exercises`."""

import os
import sys

if __name__ == "__main__":
    # Before numpy is imported. On a busy machine, its threads would spend their time waiting.
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ.setdefault(f"{library}_THREADS", "1")
    try:
        import google.protobuf  # noqa: F401 (only a check would find out that it is missing)

        from exercises.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. Run this first: pip install -e . pytest")
    sys.exit(main())
