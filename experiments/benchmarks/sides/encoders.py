"""Sentence vectors, their training, and classifiers. The peers run in their own environment.

A file is JSON unless it is called a table: a list of texts or of pairs, or one of texts and one of
labels.
"""

import csv
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sides import Work

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"  # the same weights, exported
COMPARED = 20  # vectors
DUPLICATE = 0.9  # the lowest cosine


def _read(path: str) -> Any:
    return json.loads(Path(path).read_text("utf-8"))


def _encoding(encode: Callable[[list[str]], Any], path: str) -> Work:
    return Work(partial(encode, _read(path)), output=lambda vectors: vectors[:COMPARED].tolist())


def jaxnlp_vectors(path: str) -> Work:
    from jaxnlp import encoders

    return _encoding(encoders.load(MODEL).encode, path)._replace(compiles=True)


def sentence_transformers_vectors(path: str) -> Work:
    from sentence_transformers import SentenceTransformer

    return _encoding(SentenceTransformer(MODEL, device="cpu").encode, path)


def onnx_vectors(path: str, batch_size: int) -> Work:
    """In float32, with batches of texts sorted by their number of tokens."""
    import numpy as np
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    session = InferenceSession(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def encode(texts: list[str]) -> np.ndarray:
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        order, sums = np.argsort(list(map(len, rows))), np.empty((len(rows), 384), np.float32)
        for start in range(0, len(rows), batch_size):
            chosen = order[start : start + batch_size]
            length = len(rows[chosen[-1]])
            ids = np.array([rows[i] + [0] * (length - len(rows[i])) for i in chosen], np.int64)
            mask = (ids > 0).astype(np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            sums[chosen] = np.einsum("bl,blw->bw", mask.astype("f4"), session.run(None, inputs)[0])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return _encoding(encode, path)


def jaxnlp_duplicates(table: str) -> Work:
    from jaxnlp import encoders

    find = partial(encoders.find_duplicates, table, encoder=encoders.load(MODEL))
    return Work(lambda: list(find(threshold=DUPLICATE)), output=len, compiles=True)


def sentence_transformers_duplicates(table: str) -> Work:
    from sentence_transformers import SentenceTransformer, util

    model = SentenceTransformer(MODEL, device="cpu")

    def find() -> set[int]:
        with Path(table).open(encoding="utf-8", newline="") as file:
            texts = [row["text"] for row in csv.DictReader(file)]
        pairs = util.paraphrase_mining(model, texts, top_k=5)
        return {max(rows) for cosine, *rows in pairs if cosine >= DUPLICATE}

    return Work(find, output=len)


def _share_paired(test: str, encoder: Any) -> float:
    """Returns the share of the first texts that are nearest to their own second text."""
    first, second = (encoder.encode(list(texts)) for texts in zip(*_read(test), strict=True))
    return float(((first @ second.T).argmax(1) == range(len(first))).mean())


def jaxnlp_pairs(pairs: str, test: str) -> Work:
    from jaxnlp import encoders

    train = partial(encoders.train, _read(pairs), model=MODEL)
    return Work(train, output=partial(_share_paired, test), compiles=True)


def sentence_transformers_pairs(pairs: str, test: str) -> Work:
    """With jaxnlp's loss, batch size and rate, and without writing checkpoints."""
    import sentence_transformers as st
    from datasets import Dataset
    from sentence_transformers.losses import MultipleNegativesRankingLoss

    data = Dataset.from_list([{"anchor": a, "positive": b} for a, b in _read(pairs)])

    def train() -> Any:
        model = st.SentenceTransformer(MODEL, device="cpu")
        loss = MultipleNegativesRankingLoss(model)
        with tempfile.TemporaryDirectory() as folder:
            settings = st.SentenceTransformerTrainingArguments(
                folder,
                num_train_epochs=1,
                per_device_train_batch_size=32,
                learning_rate=2e-5,
                save_strategy="no",
                report_to="none",
            )
            st.SentenceTransformerTrainer(model, settings, data, loss=loss).train()
        return model

    return Work(train, output=partial(_share_paired, test))


def _training(train: Callable[..., Callable[..., Any]], samples: list[str], test: str) -> Work:
    """The first sample is timed, and all are scored. `train` returns a function that predicts."""

    def guesses(first: Callable[..., Any]) -> list[list[str]]:
        predictors = [first, *(train(*_read(sample)) for sample in samples[1:])]
        return [list(map(str, predict(_read(test)[0]))) for predict in predictors]

    return Work(partial(train, *_read(samples[0])), output=guesses)


def jaxnlp_train(samples: list[str], test: str, options: dict[str, Any], repeat: bool) -> Work:
    from jaxnlp import classify

    def train(texts: list[str], labels: list[str]) -> Callable[..., Any]:
        return classify.train(texts, labels, **options).predict

    return _training(train, samples, test)._replace(compiles=repeat)


def logistic_train(samples: list[str], test: str, model: str) -> Work:
    """sentence-transformers' vectors under scikit-learn's logistic regression."""
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    def train(texts: list[str], labels: list[str]) -> Callable[..., Any]:
        encode = partial(SentenceTransformer(model, device="cpu").encode, normalize_embeddings=True)
        head = LogisticRegression(C=30, max_iter=1000).fit(encode(texts), labels)
        return lambda texts: head.predict(encode(texts))

    return _training(train, samples, test)


def setfit_train(samples: list[str], test: str) -> Work:
    """With its default settings, but without writing checkpoints."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    def train(texts: list[str], labels: list[str]) -> Callable[..., Any]:
        model = SetFitModel.from_pretrained(MODEL, device="cpu")
        data = Dataset.from_dict({"text": texts, "label": labels})
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(output_dir=folder, save_strategy="no", report_to="none")
            Trainer(model=model, args=settings, train_dataset=data).train()
        return model.predict

    return _training(train, samples, test)
