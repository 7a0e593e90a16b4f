"""Question answering. The peers run in an environment with transformers 4.57.

Every file of questions is JSON Lines, in Hugging Face's style.
"""

import json
from pathlib import Path
from typing import Any

from sides import Work

MODEL = "deepset/roberta-base-squad2"


def _pairs(path: str) -> tuple[list[str], list[str]]:
    items = list(map(json.loads, Path(path).read_text("utf-8").splitlines()))
    return [item["question"].strip() for item in items], [item["context"] for item in items]


def jaxnlp_answer(path: str, dtype: str = "float32") -> Work:
    from jaxnlp import qa

    reader, pairs = qa.load(MODEL, dtype=dtype), _pairs(path)
    return Work(lambda: [answer.text for answer in reader.answer_many(*pairs)], output=list)


def jaxnlp_search(path: str, folder: str) -> Work:
    """The folder is read and indexed anew for each question."""
    from jaxnlp import qa

    reader, (questions, _) = qa.load(MODEL, dtype="float32"), _pairs(path)
    return Work(lambda: [reader.search(q, folder).answer.text for q in questions], output=list)


def jaxnlp_fine_tune(model: str, path: str, out: str) -> Work:
    from jaxnlp import qa

    reader = qa.load(model)
    return Work(lambda: qa.train(path, model=reader, epochs=1), lambda tuned: tuned.save(out))


def _allow_fast_kernels() -> None:
    """This lets PyTorch multiply with oneDNN, which on AMD's CPUs doubles its speed."""
    import torch

    torch.set_float32_matmul_precision("medium")


def _pipeline(questions: list[str], contexts: list[str], dtype: str = "float32") -> Work:
    import transformers

    _allow_fast_kernels()
    reader = transformers.pipeline("question-answering", MODEL, device="cpu", dtype=dtype)

    def answer(question: str, context: str) -> str:
        return reader(question=question, context=context, handle_impossible_answer=True)["answer"]

    return Work(lambda: list(map(answer, questions, contexts)), output=list)


def pipeline_answer(path: str, dtype: str = "float32") -> Work:
    return _pipeline(*_pairs(path), dtype)


def pipeline_search(path: str, folder: str) -> Work:
    """It reads all the documents, as one context."""
    questions, _ = _pairs(path)
    text = "\n\n".join(file.read_text("utf-8") for file in sorted(Path(folder).iterdir()))
    return _pipeline(questions, [text] * len(questions))


def _batches(tokenizer: Any, path: str, size: int, *, by_length: bool) -> list[tuple[Any, Any]]:
    """Windows' ids and masks, padded to each batch's longest."""
    options = {"max_length": 384, "stride": 128, "return_overflowing_tokens": True}
    rows = tokenizer(*_pairs(path), truncation="only_second", **options)["input_ids"]
    rows = sorted(rows, key=len) if by_length else rows
    parts = ({"input_ids": rows[first : first + size]} for first in range(0, len(rows), size))
    padded = (tokenizer.pad(part, return_tensors="np") for part in parts)
    return [(batch["input_ids"], batch["attention_mask"]) for batch in padded]


def _pretrained(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    _allow_fast_kernels()
    return AutoModelForQuestionAnswering.from_pretrained(name), AutoTokenizer.from_pretrained(name)


def torch_answer(path: str) -> Work:
    """As far as the logits."""
    import torch

    model, tokenizer = _pretrained(MODEL)

    @torch.inference_mode()
    def run() -> None:
        for batch in _batches(tokenizer, path, 4, by_length=True):
            model(*map(torch.tensor, batch))

    return Work(run)


def onnx_export(path: str, out: str) -> Work:
    import torch

    model, tokenizer = _pretrained(MODEL)
    sample = tuple(map(torch.tensor, _batches(tokenizer, path, 2, by_length=False)[0]))
    axes = {name: {0: "batch", 1: "length"} for name in ("ids", "mask")}
    options = {"input_names": list(axes), "dynamic_axes": axes, "dynamo": False}
    return Work(lambda: torch.onnx.export(model, sample, out, **options))


def onnx_answer(path: str, exported: str) -> Work:
    """As far as the logits, in batches of four windows sorted by length."""
    from onnxruntime import InferenceSession
    from transformers import AutoTokenizer

    session, tokenizer = InferenceSession(exported), AutoTokenizer.from_pretrained(MODEL)

    def run() -> None:
        for ids, mask in _batches(tokenizer, path, 4, by_length=True):
            session.run(None, {"ids": ids, "mask": mask})

    return Work(run)


def torch_fine_tune(name: str, path: str, out: str) -> Work:
    """An epoch of AdamW with clipping and dropout, 16 windows to a step."""
    import torch

    model, tokenizer = _pretrained(name)

    def run() -> None:
        optimizer = torch.optim.AdamW(model.train().parameters(), 3e-5, fused=True)
        for ids, mask in _batches(tokenizer, path, 16, by_length=False):
            places = torch.full([len(ids)], 20)  # the cost is the same for any answer
            inputs = torch.tensor(ids), torch.tensor(mask)
            model(*inputs, start_positions=places, end_positions=places).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return Work(run, lambda _: model.save_pretrained(out))
