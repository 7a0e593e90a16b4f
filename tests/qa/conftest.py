import pytest

from jaxnlp import qa
from tests.qa import tiny


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.write_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def reader(tiny_folder):
    return qa.load(tiny_folder, no_answer=True)
