"""The classifiers that jaxnlp is measured against. Each trains and returns a predict function."""

import re
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import CORES

Predict = Callable[[list[str]], Any]


def _scikit_learn(
    features: str, model: str, texts: list[str], labels: list[str], seed: int
) -> Predict:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression, SGDClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline, make_union

    tfidf = partial(TfidfVectorizer, sublinear_tf=True)
    vectorizer = {
        "words": tfidf(),
        "words 1-2": tfidf(ngram_range=(1, 2)),
        "char 3": tfidf(analyzer="char", ngram_range=(3, 3)),
        "words + chars": make_union(
            tfidf(ngram_range=(1, 2)), tfidf(analyzer="char_wb", ngram_range=(2, 5))
        ),
    }[features]
    estimator = {
        "SGD": SGDClassifier(n_jobs=CORES, random_state=seed),
        "logistic": LogisticRegression(C=20, max_iter=200),
        "MLP": MLPClassifier((128, 64), early_stopping=True, random_state=seed),
    }[model]
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(vectorizer, estimator).fit(texts, labels).predict


def _fasttext(dim: int, texts: list[str], labels: list[str], seed: int) -> Predict:
    import fasttext

    def prepare(text: str) -> str:
        return " ".join(re.findall(r"\w+", text.lower()))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        pairs = zip(texts, labels, strict=True)
        path.write_text("".join(f"__label__{y} {prepare(x)}\n" for x, y in pairs), "utf-8")
        # With few threads fastText leaves rows unset; a table this large arrives zeroed.
        model = fasttext.train_supervised(
            str(path), dim=dim, lr=1.0, epoch=25, wordNgrams=2, bucket=300_000, thread=CORES,
            seed=seed, verbose=0,
        )  # fmt: skip
    return lambda new: [found[0][9:] for found in model.predict(list(map(prepare, new)))[0]]


PEERS = {
    **{
        f"scikit-learn: {features}, {model}": partial(_scikit_learn, features, model)
        for features, model in [
            ("words", "SGD"),
            ("words 1-2", "SGD"),
            ("char 3", "SGD"),
            ("words + chars", "logistic"),
            ("char 3", "MLP"),
        ]
    },
    **{f"fastText: dim {dim}": partial(_fasttext, dim) for dim in (32, 100)},
}
