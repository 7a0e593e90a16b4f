"""Past a limit comes a refusal: to attempt these files would take more memory than the cap."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest

from tests.qa import tiny

PROGRAM = """
import resource, sys
import jax
from jaxnlp import classify, cli, embed, qa
jax.numpy.ones(1).block_until_ready()
pages = int(open("/proc/self/statm").read().split()[5])
cap = pages * resource.getpagesize() + (700 << 20)
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for command in sys.argv[1:]:
    assert cli.run(command.split()) == 1
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_input_past_each_limit_is_refused_under_a_cap_on_memory(tmp_path):
    endless = gzip.compress(b"x" * (1 << 24), 1) * 200
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"text,label\n") + endless)
    (tmp_path / "line.jsonl.gz").write_bytes(gzip.compress(b'{"text": "') + endless)
    (tmp_path / "vectors.gz").write_bytes(gzip.compress(b"a 1 2\n") + endless)
    (tmp_path / "book.xlsx.gz").write_bytes(gzip.compress(b"PK\x03\x04") + endless)
    rows = gzip.compress(b"some words,a\n" * (1 << 20), 1) * 200
    (tmp_path / "quote.csv.gz").write_bytes(gzip.compress(b'text,label\n"open,a\n') + rows)
    (tmp_path / "deep.json").write_text("[" * 1_000_000)
    (tmp_path / "header.bin").write_bytes(b"99999999 99999\nword \0\0\0\0")
    (tmp_path / "labels.csv").write_text(
        "text,label\n" + "".join(f"a,{i}\n" for i in range(50_000))
    )
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", "")
        book.filelist[0].file_size = 3 << 30
    tiny.write_checkpoint(tmp_path / "wide", hidden_size=4_000_000, num_hidden_layers=900)
    (tmp_path / "big").mkdir()
    (tmp_path / "big/model.json").write_text(json.dumps({"format": "jaxnlp", "format_version": 99}))
    refusals = {
        "classify train line.csv.gz --out m": "longer than the limit",
        "classify train line.jsonl.gz --out m": "longer than the limit",
        "classify train deep.json --out m": "nested too deeply",
        "classify train labels.csv --out m": "past the limit",
        "classify train book.xlsx --out m": "unpacks to more than",
        "classify train book.xlsx.gz --out m": "unpacks to more than",
        "classify train quote.csv.gz --out m": "not closed",
        "classify predict big text": "newer jaxnlp",
        "embed neighbors vectors.gz a": "longer than",
        "embed neighbors header.bin a": "cut short",
        "qa ask who --context line.csv.gz": "longer than the limit",
        "qa ask who --text ana --model wide": "do not fit its config.json",
    }
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *refusals],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    for message, line in zip(refusals.values(), errors, strict=True):
        assert message in line
