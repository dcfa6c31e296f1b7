import os
from pathlib import Path

import pytest

from spec_tests.site.building import build


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The whole site, built from nothing. SITE_BUILT may name a folder that has it already."""
    if "SITE_BUILT" in os.environ:
        return Path(os.environ["SITE_BUILT"]).resolve()
    folder = tmp_path_factory.mktemp("built")
    result = build(folder)
    assert result.returncode == 0, result.stdout
    return folder / "site"
