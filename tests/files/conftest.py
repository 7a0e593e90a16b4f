import pytest

from jaxnlp.files import LabelOptions, read_labelled


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name, and reads that file's labelled texts."""

    def read(content, name="data.csv", like=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labelled(tmp_path / name, LabelOptions(**options), like=like)

    return read
