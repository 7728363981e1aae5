import pytest

from lungrisk.survival import load_model


@pytest.fixture(scope="session")
def lung(test_data):
    return test_data / "survival" / "lung"


@pytest.fixture(scope="session")
def shipped_model():
    return load_model()
