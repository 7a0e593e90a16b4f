"""word2vec, and what is done with its vectors. Every file of vectors is in word2vec's formats."""

from functools import partial
from typing import Any

from sides import CORES, Work

GENSIM = {
    "skipgram": {"sg": 1, "epochs": 3},
    "skipgram, tuned": {"sg": 1, "epochs": 2, "alpha": 0.05, "sample": 1e-4},
    "cbow": {"sg": 0, "epochs": 5},
    "cbow, tuned": {"sg": 0, "epochs": 3, "alpha": 0.075, "sample": 1e-4},
}


def jaxnlp_train(method: str, corpus: str, out: str) -> Work:
    from jaxnlp import embed

    train = partial(embed.train, corpus, method=method)
    return Work(train, lambda vectors: vectors.export(out), lambda _: out)


def gensim_train(recipe: str, corpus: str, out: str) -> Work:
    from gensim.models import Word2Vec

    train = partial(Word2Vec, corpus_file=corpus, workers=CORES, **GENSIM[recipe])
    return Work(train, lambda model: model.wv.save_word2vec_format(out, binary=True), lambda _: out)


def jaxnlp_load(path: str) -> Work:
    from jaxnlp import embed

    return Work(partial(embed.load, path))


def gensim_load(path: str) -> Work:
    from gensim.models import KeyedVectors

    return Work(partial(KeyedVectors.load_word2vec_format, path, binary=path.endswith(".bin")))


def _call(loading: Work, method: str, *arguments: Any, **options: Any) -> Work:
    return Work(partial(getattr(loading.run(), method), *arguments, **options))


def jaxnlp_neighbors(path: str, word: str) -> Work:
    return _call(jaxnlp_load(path), "neighbors", word)


def gensim_neighbors(path: str, word: str) -> Work:
    return _call(gensim_load(path), "most_similar", word)


def jaxnlp_analogies(path: str, test: str) -> Work:
    return _call(jaxnlp_load(path), "evaluate", test)


def gensim_analogies(path: str, test: str) -> Work:
    return _call(gensim_load(path), "evaluate_word_analogies", test)


def jaxnlp_export(path: str, out: str) -> Work:
    return _call(jaxnlp_load(path), "export", out)


def gensim_export(path: str, out: str) -> Work:
    return _call(gensim_load(path), "save_word2vec_format", out, binary=out.endswith(".bin"))
