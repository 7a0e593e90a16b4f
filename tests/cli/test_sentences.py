import json
from pathlib import Path

import numpy as np
import pytest

from jaxnlp import encoders
from tests.encoders.tiny import write_encoder

TEXTS = ["who won the prize", "ana", "Who won the PRIZE", "to " * 9]


@pytest.fixture
def folder(jaxnlp, tmp_path):
    Path("a.csv").write_text("id,text\n" + "".join(f"{i},{t}\n" for i, t in enumerate(TEXTS)))
    return write_encoder(tmp_path / "encoder")


@pytest.mark.slow
def test_texts_writes_the_vectors_and_counts_the_cut_texts(jaxnlp, folder):
    options = "--encoder", folder, "--max-tokens", 8, "--json"
    done = jaxnlp("embed", "texts", "a.csv", "--out", "a.npy", *options)
    assert json.loads(done.out) == {"texts": 4, "width": 32}
    assert "1 of 4 texts are longer" in done.err
    expected = encoders.load(folder).encode([*TEXTS[:3], "to " * 6])
    np.testing.assert_allclose(np.load("a.npy"), expected, atol=1e-5)


@pytest.mark.slow
def test_duplicates_names_both_rows_with_an_encoder_for_the_language(jaxnlp, folder, monkeypatch):
    monkeypatch.setattr("jaxnlp.encoders.sentences.DEFAULT_MODEL", str(folder))
    done = jaxnlp("embed", "duplicates", "a.csv", "--threshold", 1)
    assert done.out == f"1.0000\t4\t2\t{TEXTS[2]}\t{TEXTS[0]}\n"
    assert "language seems to be 'en'" in done.err
    assert "at most 1" in jaxnlp("embed", "duplicates", "a.csv", "--threshold", 90, status=1).err
