import numpy as np
import pytest

from jaxnlp import encoders
from jaxnlp.errors import FileError
from tests.encoders import tiny


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("jaxnlp.files.tables.unlabelled._BLOCK_ROWS", 7)
    monkeypatch.setattr("jaxnlp.encoders.tables._COMPARED_AT_ONCE", 5)


@pytest.mark.usefixtures("small_blocks")
def test_a_tables_vectors_are_written_row_for_row(encoder, tmp_path):
    texts = tiny.made_up_texts([3, 0, *[2] * 15])
    (tmp_path / "a.csv").write_text(
        "id,text\n" + "".join(f"{i},{t}\n" for i, t in enumerate(texts))
    )
    assert encoders.encode_table(tmp_path / "a.csv", tmp_path / "a.npy", encoder=encoder) == (
        17,
        32,
    )
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), encoder.encode(texts), atol=1e-5)


def test_vectors_never_replace_the_input_and_a_bad_row_leaves_no_file(encoder, tmp_path):
    (data := tmp_path / "a.jsonl").write_text('{"text": "ana"}\n{"text": ["bo"]}\n')
    (tmp_path / "link.npy").symlink_to(data)
    for out, message in [("link.npy", "is the input"), ("b.csv", r"\.npy"), ("b.npy", "line 2")]:
        with pytest.raises(FileError, match=message):
            encoders.encode_table(data, tmp_path / out, encoder=encoder)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "link.npy"]


@pytest.mark.usefixtures("small_blocks")
def test_duplicates_are_those_of_the_whole_matrix_of_cosines(encoder, cases):
    for seed in cases(3):
        texts = [
            *[""] * 8,
            *tiny.made_up_texts(np.random.default_rng(seed).integers(3, size=40), seed),
        ]
        vectors = encoder.encode(texts) * np.array(list(map(bool, texts)))[:, None]
        cosines = np.tril(vectors @ vectors.T, -1)
        for threshold in (0.8, 1):
            found = list(encoders.find_duplicates(texts, threshold=threshold, encoder=encoder))
            expected = np.flatnonzero(cosines.max(1) >= threshold - 5e-5) + 1
            assert 0 < len(found) < 40
            assert [each.row for each in found] == expected.tolist()
            for each in found:
                row, earlier = each.row - 1, each.earlier_row - 1
                assert (each.text, each.earlier_text) == (texts[row], texts[earlier])
                best = pytest.approx(cosines[row].max(), abs=1e-4)
                assert (each.cosine, cosines[row, earlier]) == (best, best)
