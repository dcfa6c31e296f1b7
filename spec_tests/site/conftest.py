import pytest

from spec_tests.site.building import build


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The whole site, built from nothing, so that every program on it runs."""
    folder = tmp_path_factory.mktemp("built")
    result = build(folder)
    assert result.returncode == 0, result.stdout
    return folder / "site"
