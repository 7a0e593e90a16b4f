"""The command that trains word vectors."""

import dataclasses
from typing import Literal

from jaxnlp.cli.inputs import Reading
from jaxnlp.cli.output import Flag, Json, show_json, tell
from jaxnlp.cli.running import Running, given
from jaxnlp.files import TableOptions


def train(
    corpus: str,
    /,
    *,
    out: str,
    method: Literal["skipgram", "cbow"] | None = None,
    subwords: bool | None = None,
    phrases: Flag = False,
    phrase_threshold: float | None = None,
    dim: int | None = None,
    window: int | None = None,
    epochs: int | None = None,
    negatives: int | None = None,
    min_count: int | None = None,
    sample: float | None = None,
    tokenized: bool | None = None,
    lowercase: bool | None = None,
    start_from: str | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    json: Json = False,
    reading: Reading = None,
    running: Running | None = None,
) -> None:
    """Train vectors with word2vec, and save them.

    Args:
        corpus: A text file or a table of texts, a folder of them, or - for standard input.
        out: The folder to save the vectors as.
        method: Skip-gram is better for rare words, and CBOW is faster; skipgram by default.
        subwords: Learn character n-grams too, as fastText does, so that unseen words have vectors.
        phrases: Join pairs such as "new york" into one word.
        phrase_threshold: Join the pairs that score above this, not 10; higher gives fewer.
        dim: The size of a vector; 100 by default.
        window: How far a word's context reaches, within its line; 5 by default.
        epochs: Passes over the corpus; more by default for a small one.
        negatives: Noise words for each true pair; 5 by default.
        min_count: Rarer words get no vector; 5 by default.
        sample: Words more frequent than about this are skipped at random.
        tokenized: Split at white space only, and keep the words as they are.
        lowercase: Ignore letter case; the default, unless the text is tokenized.
        start_from: Vectors to go on training.
        batch_size: Words in a microbatch; by default 2,048, or more with subwords.
        seed: The same seed gives the same vectors on a CPU; 0 by default.
    """
    from jaxnlp import embed

    options = given(
        method=method,
        subwords=subwords,
        phrases=phrases if phrase_threshold is None else embed.Phrases(threshold=phrase_threshold),
        dim=dim,
        window=window,
        epochs=epochs,
        negatives=negatives,
        min_count=min_count,
        sample=sample,
        tokenized=tokenized,
        lowercase=lowercase,
        start_from=start_from,
        batch_size=batch_size,
        seed=seed,
        **dataclasses.asdict(reading or TableOptions()),
    )
    with (running or Running()).session(out, [corpus, start_from]) as session:
        vectors = embed.train(corpus, callbacks=session.callbacks, **options, **session.options)
        if not session.is_first:
            return
        vectors.save(out)
    tell(f"Saved {out}: {len(vectors):,} words, {vectors.dim} dimensions")
    if json and vectors.trained:
        show_json({"words": len(vectors), "dim": vectors.dim, "history": vectors.trained.history})
