"""word2vec, subwords and phrases, and what is done with word vectors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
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


def _subword_vectors(words: list[str], vector_of: Callable[[str], Any], out: str) -> str:
    """Stores the vectors of a vocabulary and of the tests' words, to be scored all alike."""
    import numpy as np

    asked = Path(out).with_name("asked.txt").read_text("utf-8").split("\n")
    rows = {"matrix": list(map(vector_of, words)), "asked": list(map(vector_of, asked))}
    np.savez(out, words=words, **rows)
    return out


def jaxnlp_subwords(method: str, corpus: str, out: str) -> Work:
    from jaxnlp import embed

    def output(vectors: Any) -> str:
        return _subword_vectors(list(vectors), lambda word: vectors.lookup([word])[0][0], out)

    train = partial(embed.train, corpus, method=method, subwords=True, epochs=3, sample=1e-4)
    return Work(train, output=output)


def gensim_subwords(method: str, corpus: str, out: str) -> Work:
    from gensim.models import FastText

    settings = {"sg": int(method == "skipgram"), "epochs": 3, "sample": 1e-4, "alpha": 0.05}
    train = partial(FastText, corpus_file=corpus, workers=CORES, **settings)
    return Work(train, output=lambda m: _subword_vectors(m.wv.index_to_key, m.wv.get_vector, out))


def fasttext_subwords(method: str, corpus: str, out: str) -> Work:
    from fasttext import train_unsupervised

    train = partial(train_unsupervised, corpus, model=method, epoch=3, thread=CORES, verbose=0)
    return Work(train, output=lambda m: _subword_vectors(m.words, m.get_word_vector, out))


def _encoded(corpus: str, file: Any) -> Any:
    from jaxnlp.embed.corpus import encode
    from jaxnlp.files import TableOptions
    from jaxnlp.text.words import WordSplitter

    return encode(corpus, WordSplitter(), TableOptions(), file)


def jaxnlp_encode(corpus: str) -> Work:
    return Work(lambda: _encoded(corpus, TemporaryFile()))


def jaxnlp_feed(corpus: str) -> Work:
    """An epoch of word2vec's batches through `fit`, with a loss that leaves the device no work."""
    import numpy as np
    import optax

    from jaxnlp import fit
    from jaxnlp.embed.blocks import CorpusBlocks
    from jaxnlp.embed.vocabulary import choose_words

    encoded = _encoded(corpus, TemporaryFile())  # noqa: SIM115 (open until the process ends)
    blocks = CorpusBlocks(encoded, choose_words(encoded, 5, None)[1], 1e-4, (128, 16))
    arguments = lambda scale, batch, key: scale * batch.noise, np.float32(0), optax.sgd(0), blocks
    return Work(partial(fit, *arguments))


def jaxnlp_phrases(corpus: str) -> Work:
    """What `phrases=True` does: reads the corpus, finds its phrases and joins them."""
    from jaxnlp.embed.phrases import join_phrases, scored_pairs
    from jaxnlp.text.phrases import Phrases

    def run() -> int:
        with TemporaryFile() as first, TemporaryFile() as second:
            encoded = _encoded(corpus, first)
            pairs = list(scored_pairs(encoded, Phrases()))
            return int(join_phrases(encoded, pairs, second).counts[1:].sum())

    return Work(run, output=lambda words: words)


def gensim_phrases(corpus: str) -> Work:
    from gensim.models.phrases import Phrases
    from gensim.models.word2vec import LineSentence

    lines = LineSentence(corpus)
    return Work(lambda: sum(map(len, Phrases(lines).freeze()[lines])), output=lambda words: words)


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
