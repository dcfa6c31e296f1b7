"""`python -m exercises`."""

import sys

if __name__ == "__main__":
    try:
        import google.protobuf  # noqa: F401 (only a check would find out that it is missing)

        from exercises.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. Run this first: pip install -e . pytest")
    sys.exit(main())
