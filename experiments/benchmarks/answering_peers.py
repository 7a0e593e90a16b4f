"""The peers for `answering.py`, which runs this file in an environment with transformers 4.57.

    python answering_peers.py JOB QUESTIONS.json

Each job prints one line of JSON. Each is warmed up before it is timed, except `first_answer`.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers

MODEL = "deepset/roberta-base-squad2"


def timed(function, items):
    function(items[:1] if len(items[0]["context"]) < 10_000 else [{**items[0], "context": "Warm."}])
    start = time.perf_counter()
    return {"answers": function(items), "seconds": time.perf_counter() - start}


def make_pipeline():
    reader = transformers.pipeline("question-answering", MODEL, device="cpu")

    def answer(item):
        return reader(
            question=item["question"], context=item["context"], handle_impossible_answer=True
        )

    return lambda items: [answer(item)["answer"] for item in items]


def first_answer(items):
    return {"answers": make_pipeline()(items[:1])}


def pipeline(items):
    return timed(make_pipeline(), items)


def load():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    def windows(items):
        pairs = [item["question"].strip() for item in items], [item["context"] for item in items]
        options = {"max_length": 384, "stride": 128, "return_overflowing_tokens": True}
        return tokenizer(*pairs, truncation="only_second", **options)["input_ids"]

    def padded(rows):
        batch = tokenizer.pad({"input_ids": rows}, return_tensors="np")
        return batch["input_ids"], batch["attention_mask"]

    return transformers.AutoModelForQuestionAnswering.from_pretrained(MODEL), windows, padded


def pytorch(items):
    """One question at a time, as far as the logits."""
    model, windows, padded = load()

    def run(items):
        with torch.inference_mode():
            for item in items:
                model(*map(torch.tensor, padded(windows([item]))))

    return timed(run, items)


def onnx_runtime(items):
    """In batches of four windows sorted by length, as far as the logits."""
    import onnxruntime

    model, windows, padded = load()
    with tempfile.TemporaryDirectory() as folder:
        path, names = f"{folder}/model.onnx", ["ids", "mask"]
        axes = {name: {0: "batch", 1: "length"} for name in names}
        sample = tuple(map(torch.tensor, padded(windows(items[:2]))))
        torch.onnx.export(model, sample, path, input_names=names, dynamic_axes=axes, dynamo=False)
        session = onnxruntime.InferenceSession(path)

    def run(items):
        rows = sorted(windows(items), key=len)
        for first in range(0, len(rows), 4):
            session.run(None, dict(zip(names, padded(rows[first : first + 4]), strict=True)))

    return timed(run, items)


def fine_tuning(items):
    """An epoch of AdamW with clipping, 16 windows to a step, padded to each batch's longest."""
    model, windows, padded = load()
    optimizer = torch.optim.AdamW(model.train().parameters(), 3e-5, fused=True)

    def run(items):
        rows = windows(items)
        for first in range(0, len(rows), 16):
            batch = rows[first : first + 16]
            places = torch.tensor(np.full(len(batch), 20))  # the cost is the same for any answer
            model(
                *map(torch.tensor, padded(batch)), start_positions=places, end_positions=places
            ).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return timed(run, items)


JOBS = {job.__name__: job for job in (first_answer, pipeline, pytorch, onnx_runtime, fine_tuning)}

if __name__ == "__main__":
    print(json.dumps(JOBS[sys.argv[1]](json.loads(Path(sys.argv[2]).read_text("utf-8")))))
