import numpy as np
import optax
import pytest

from jaxnlp import classify, embed
from jaxnlp.errors import JaxnlpError
from jaxnlp.models import embedding, logistic
from jaxnlp.text import TfidfConfig, Words
from tests.embed.corpora import TOPICS, topic_lines

WORDS_ONLY = TfidfConfig(Words(1, 1), None, sublinear=False, shares=True)


@pytest.mark.slow
def test_it_is_a_mean_of_embeddings_under_a_linear_layer():
    model = classify.train(["a b", "c d"], [0, 1], model=classify.Bag(5), features=WORDS_ONLY)
    ids = np.array([[*map(model.features.names.index, "aad"), model.params.table.unknown_id]])
    expected = logistic.apply(model.params.head, embedding.mean(model.params.table, ids))
    np.testing.assert_allclose(model.logits("a A d unknown")[0], expected, atol=1e-5)


@pytest.mark.slow
def test_word_vectors_carry_labels_to_words_never_trained_on(tmp_path):
    vectors = embed.train(topic_lines(), dim=16)
    seen, unseen = ([topic[part] for topic in TOPICS] for part in (slice(4), slice(4, 8)))
    texts, labels = topic_lines(200, seen, 3), [0, 1, 2, 3] * 50
    classify.train(texts, labels, model="bag", vectors=vectors).save(tmp_path)
    assert classify.load(tmp_path).evaluate(topic_lines(200, unseen, 3), labels).accuracy > 0.95
    still = classify.train(texts, labels, model="bag", vectors=vectors, optimizer=optax.sgd(0))
    np.testing.assert_array_equal(
        still.params.table.vectors[still.features.names.index("b7")], vectors["b7"]
    )
    with pytest.raises(JaxnlpError, match='go with model="bag"'):
        classify.train(texts, labels, vectors=vectors)
    with pytest.raises(JaxnlpError, match="none of the texts' words"):
        classify.train(["x", "y"], [0, 1], model="bag", vectors=vectors)
