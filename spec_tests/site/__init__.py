"""Tests of the site, and of what builds it."""

import sys

from spec_tests.harness.requirements import ROOT

sys.path.append(str(ROOT / "tools"))  # for sitegen, which is not installed
