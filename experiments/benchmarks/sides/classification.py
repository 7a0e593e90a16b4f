"""Features and classifiers. Every file of examples is a CSV with `text` and `label`."""

import csv
import pickle
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sides import CORES, Work

SEEDS = 5
SLOW_FIT = 2  # seconds; a slower fit is scored with one seed


def _read(path: str) -> tuple[list[str], list[str]]:
    csv.field_size_limit(1 << 30)
    with Path(path).open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    return list(texts), list(labels)


def _fitting(
    fit: Callable[[int], Any], save: Callable[[Any], Any], predict: Callable[..., Any], test: str
) -> Work:
    seconds = []

    def run() -> Any:
        start = time.perf_counter()
        model = fit(0)
        seconds.append(time.perf_counter() - start)
        return model

    def guesses_by_seed(first: Any) -> list[Any]:
        texts, more = _read(test)[0], range(1, SEEDS if min(seconds) < SLOW_FIT else 1)
        return [predict(first, texts), *(predict(fit(seed), texts) for seed in more)]

    return Work(run, save, guesses_by_seed)


def jaxnlp_features(path: str) -> Work:
    from jaxnlp.text import Tfidf, TfidfConfig, Words

    words = Words(1, 2, punctuation=False, symbols=False, min_length=2, mark_start=False)
    config = TfidfConfig(words, characters=None, sublinear=False, max_features=None)
    return Work(partial(Tfidf.fit_transform, _read(path)[0], config))


def sklearn_features(path: str) -> Work:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return Work(partial(TfidfVectorizer(ngram_range=(1, 2)).fit_transform, _read(path)[0]))


def jaxnlp_fit(kind: str, train: str, test: str, out: str) -> Work:
    from jaxnlp import classify

    examples = _read(train)
    return _fitting(
        lambda seed: classify.train(*examples, model=kind, seed=seed),
        lambda model: model.save(out),
        lambda model, texts: model.predict(texts),
        test,
    )


def jaxnlp_predict(model: str, path: str) -> Work:
    from jaxnlp import classify

    return Work(partial(classify.load(model).predict, _read(path)[0]))


def jaxnlp_explain(model: str, path: str) -> Work:
    from jaxnlp import classify

    return Work(partial(classify.load(model).explain, Path(path).read_text("utf-8"), top=10))


def jaxnlp_save(model: str) -> Work:
    from jaxnlp import classify

    return Work(partial(classify.load(model).save, f"{model}.copy"))


def jaxnlp_load(model: str) -> Work:
    from jaxnlp import classify

    return Work(partial(classify.load, model))


def _pipeline(kind: str, seed: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression, SGDClassifier
    from sklearn.pipeline import make_pipeline, make_union

    features, model = kind.split(", ")
    tfidf = partial(TfidfVectorizer, sublinear_tf=True)
    vectorizer = {
        "words": tfidf(),
        "words 1-2": tfidf(ngram_range=(1, 2)),
        "char 3": tfidf(analyzer="char", ngram_range=(3, 3)),
        "words + chars": make_union(
            tfidf(ngram_range=(1, 2)), tfidf(analyzer="char_wb", ngram_range=(2, 5))
        ),
    }[features]
    if model == "MLP":
        from sklearn.neural_network import MLPClassifier

        estimator = MLPClassifier((128, 64), early_stopping=True, random_state=seed)
    elif model == "SGD":
        estimator = SGDClassifier(n_jobs=CORES, random_state=seed)
    else:
        estimator = LogisticRegression(C=20, max_iter=200)
    return make_pipeline(vectorizer, estimator)


def _pickle(path: str, model: Any) -> None:
    with Path(path).open("wb") as file:
        pickle.dump(model, file, protocol=5)


def _unpickle(path: str) -> Any:
    with Path(path).open("rb") as file:
        return pickle.load(file)


def sklearn_fit(kind: str, train: str, test: str, out: str) -> Work:
    examples = _read(train)
    _pipeline(kind, 0)  # so that the imports are no part of the first call
    return _fitting(
        lambda seed: _pipeline(kind, seed).fit(*examples),
        partial(_pickle, out),
        lambda model, texts: model.predict(texts).tolist(),
        test,
    )


def sklearn_predict(model: str, path: str) -> Work:
    return Work(partial(_unpickle(model).predict, _read(path)[0]))


def sklearn_explain(model: str, path: str) -> Work:
    """The ten largest products of a coefficient and a feature, for the predicted label."""
    (vectorizer, linear), text = _unpickle(model), Path(path).read_text("utf-8")
    names = vectorizer.get_feature_names_out()

    def explain() -> list[tuple[str, float]]:
        row = vectorizer.transform([text])
        parts = linear.coef_[linear.decision_function(row).argmax(), row.indices] * row.data
        return [(names[row.indices[i]], parts[i]) for i in (-abs(parts)).argsort()[:10]]

    return Work(explain)


def sklearn_save(model: str) -> Work:
    return Work(partial(_pickle, f"{model}.copy", _unpickle(model)))


def sklearn_load(model: str) -> Work:
    return Work(partial(_unpickle, model))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _fasttext_labels(model: Any, texts: list[str]) -> list[str]:
    found = model.predict(list(map(_words, texts)))[0]
    return [labels[0].removeprefix("__label__") for labels in found]


def fasttext_fit(kind: str, train: str, test: str, out: str) -> Work:
    import fasttext

    pairs, path = list(zip(*_read(train), strict=True)), Path(f"{out}.txt")
    # With few threads fastText leaves rows unset; a table this large arrives zeroed.
    options = {"dim": int(kind.removeprefix("dim ")), "bucket": 300_000, "thread": CORES}
    options |= {"lr": 1.0, "epoch": 25, "wordNgrams": 2, "verbose": 0}

    def fit(seed: int) -> Any:
        path.write_text("".join(f"__label__{y} {_words(x)}\n" for x, y in pairs), "utf-8")
        return fasttext.train_supervised(str(path), seed=seed, **options)

    return _fitting(fit, lambda model: model.save_model(out), _fasttext_labels, test)


def fasttext_predict(model: str, path: str) -> Work:
    import fasttext

    return Work(partial(_fasttext_labels, fasttext.load_model(model), _read(path)[0]))
