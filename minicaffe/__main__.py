"""`python -m minicaffe` is the same as the `minicaffe` command."""

import sys

from minicaffe.cli import main

if __name__ == "__main__":
    sys.exit(main())
