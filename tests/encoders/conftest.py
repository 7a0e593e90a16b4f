import pytest

from jaxnlp import encoders
from tests.encoders import tiny


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def encoder(encoder_folder):
    return encoders.load(encoder_folder, dtype="float32")
