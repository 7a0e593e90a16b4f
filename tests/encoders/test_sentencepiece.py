import io
import string

import numpy as np
import pytest
import sentencepiece

from jaxnlp.encoders.tokenizer import TextTokenizer

TEXT = "Ça va?  The ﬁne… ½ of 東京's 1,234\r\nRésumés habrá 🎉"
FILE = "sentencepiece.bpe.model"


@pytest.fixture(scope="module")
def tiny_model():
    rng, model = np.random.default_rng(0), io.BytesIO()
    lines = ["".join(rng.choice([*string.ascii_letters, *"   <>/"], 40)) for _ in range(100)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=90, minloglevel=2
    )
    return model.getvalue()


@pytest.mark.parametrize(("kind", "offset", "start"), [("xlm-roberta", 1, 0), ("camembert", 4, 5)])
def test_ids_are_sentencepieces_own_after_fairseqs_control_tokens(tiny_model, kind, offset, start):
    text, tokenizer = "The ﬁne  fox </s> ran", TextTokenizer({FILE: tiny_model}, kind)
    expected = sentencepiece.SentencePieceProcessor(model_proto=tiny_model).encode(text)
    assert tokenizer.encode([text])[0].ids.tolist() == [i + offset for i in expected]
    assert tokenizer.frame.before == [start]


@pytest.mark.heavy
def test_xlm_robertas_sentencepiece_model_gives_what_its_tokenizer_json_does(data_folder):
    from huggingface_hub import hf_hub_download

    def load(file):
        with open(hf_hub_download("FacebookAI/xlm-roberta-base", file), "rb") as stream:  # noqa: PTH123
            return TextTokenizer({file: stream.read()}, "xlm-roberta")

    texts = [TEXT, *(data_folder / "spanish/modern/tatoeba.txt").read_text("utf-8").splitlines()]
    built, published = load(FILE), load("tokenizer.json")
    np.testing.assert_equal(built.encode(texts), published.encode(texts))
    assert (built.frame, len(built)) == (published.frame, len(published))
