"""Labelled texts and scored word pairs, in the layouts that jaxnlp reads."""

import csv
import io
import json
import re
from pathlib import Path

from .corpora import unchanged
from .upstream import Downloads

TREC_LABELS = ["DESC", "ENTY", "ABBR", "HUM", "LOC", "NUM"]


def banking77(files: Downloads) -> str:
    return unchanged(files).replace("text,category", "text,label", 1)


def trec(files: Downloads) -> str:
    """CSV from lines that hold a class's number and a question."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["text", "label"])
    for file in files:
        for line in file.read_text(encoding="latin-1").splitlines():
            number, question = line.split(maxsplit=1)
            writer.writerow([question.strip(), TREC_LABELS[int(number)]])
    return table.getvalue()


def newsgroups(files: Downloads) -> str:
    """JSON Lines of each post's subject and body. The other headers would give its group away."""
    lines = []
    for file in files:
        post = file.read_bytes().decode("latin-1").replace("\r\n", "\n")
        headers, _, body = post.partition("\n\n")
        subject = re.findall(r"^Subject: ?(.*)", headers, re.MULTILINE)[0]
        text = f"{subject}\n\n{body}".strip()
        group = Path(str(file)).parent.name
        lines.append(json.dumps({"text": text, "label": group}) + "\n")
    return "".join(lines)


def word_pairs(files: Downloads) -> str:
    """Tab-separated pairs and scores from `id;word;word;score` lines."""
    _header, *lines = unchanged(files).splitlines()
    rows = [["# Word 1", "Word 2", "Human (mean)"], *(line.split(";")[1:4] for line in lines)]
    return "".join("\t".join(field.strip() for field in row) + "\n" for row in rows)
