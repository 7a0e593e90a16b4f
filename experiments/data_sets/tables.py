"""Labelled texts and scored word pairs, in the layouts that jaxnlp reads."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .corpora import unchanged
from .upstream import Downloads

TREC_LABELS = ["DESC", "ENTY", "ABBR", "HUM", "LOC", "NUM"]


def json_lines(records: Iterable[object], *, ensure_ascii: bool = False) -> str:
    return "".join(json.dumps(record, ensure_ascii=ensure_ascii) + "\n" for record in records)


def labelled_csv(rows: Iterable[Sequence[str]]) -> str:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([["text", "label"], *rows])
    return table.getvalue()


def banking77(files: Downloads) -> str:
    return unchanged(files).replace("text,category", "text,label", 1)


def trec(files: Downloads) -> str:
    """CSV from lines that hold a class's number and a question."""
    lines = [line for file in files for line in file.read_text(encoding="latin-1").splitlines()]
    rows = (line.split(maxsplit=1) for line in lines)
    return labelled_csv([question.strip(), TREC_LABELS[int(number)]] for number, question in rows)


def tweets(files: Downloads, names: Sequence[str]) -> str:
    """CSV from a file of class numbers and one of texts, with handles and links masked."""
    numbers, texts = (unchanged([file]).removesuffix("\n").split("\n") for file in files)
    masked = (re.sub(r"https?://\S+", "http", re.sub(r"@\w+", "@user", text)) for text in texts)
    rows = zip(masked, numbers, strict=True)
    return labelled_csv([text.strip(), names[int(number)]] for text, number in rows)


def intents(files: Downloads) -> str:
    """JSON Lines of each text and its list of labels, which may be empty."""
    records = [record for file in files for record in json.loads(file.read_bytes())]
    return json_lines({"text": each["text"], "labels": each.get("intents", [])} for each in records)


def sentence_pairs(files: Downloads) -> str:
    return "text1,text2,score\n" + unchanged(files).replace("\r\n", "\n")


def newsgroups(files: Downloads) -> str:
    """JSON Lines of each post's subject and body. The other headers would give its group away."""
    records = []
    for file in files:
        post = file.read_bytes().decode("latin-1").replace("\r\n", "\n")
        headers, _, body = post.partition("\n\n")
        subject = re.findall(r"^Subject: ?(.*)", headers, re.MULTILINE)[0]
        text = f"{subject}\n\n{body}".strip()
        group = Path(str(file)).parent.name
        records.append({"text": text, "label": group})
    return json_lines(records, ensure_ascii=True)  # some posts hold control characters


def word_pairs(files: Downloads) -> str:
    """Tab-separated pairs and scores from `id;word;word;score` lines."""
    _header, *lines = unchanged(files).splitlines()
    rows = [["# Word 1", "Word 2", "Human (mean)"], *(line.split(";")[1:4] for line in lines)]
    return "".join("\t".join(field.strip() for field in row) + "\n" for row in rows)
