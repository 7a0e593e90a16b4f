"""A tiny random checkpoint and made-up questions, which need neither torch nor a network."""

import json
import string

import jax
import numpy as np
from safetensors.numpy import save_file

from jaxnlp import qa
from jaxnlp.encoders import families
from jaxnlp.gradients.cases import random_like
from jaxnlp.models import encoder, span_head
from jaxnlp.qa import storage

NAMES = ["ana", "bo", "cy", "di", "ed", "flo"]
WORDS = ["who", "won", "lost", "the", "prize", "went", "to", "filler", "nobody", *NAMES]
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
VOCABULARY = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    *WORDS,
    *CHARACTERS,
    *(f"##{c}" for c in CHARACTERS[:36]),
]
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}


def write_checkpoint(folder, edit=lambda tensors: tensors, vocabulary=VOCABULARY, **config):
    folder.mkdir(exist_ok=True)
    sizes, rng = families.BERT.config(CONFIG), np.random.default_rng(0)
    params = span_head.SpanModel(*(random_like(m.init, sizes, rng) for m in (encoder, span_head)))
    params = jax.tree.map(lambda leaf: leaf / 5 if leaf.ndim > 1 else leaf + 1, params)
    save_file(edit(storage.as_tensors(params, CONFIG)), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    return folder


def made_up_questions(count, seed=0, unanswerable=0.25):
    """The answer is the only name in the context."""
    rng, questions = np.random.default_rng(seed), []
    for i in range(count):
        name = "" if rng.random() < unanswerable else str(rng.choice(NAMES))
        before = "filler " * rng.integers(8) + "the prize went to "
        context = f"{before}{name or 'nobody'} {'filler ' * rng.integers(8)}"
        answers = ((name,), (len(before),)) if name else ((), ())
        questions.append(qa.Question("who won?", context, *answers, id=f"q{i}"))
    return questions


def write_questions(path, questions):
    records = [
        {
            "id": q.id,
            "question": q.question,
            "context": q.context,
            "answers": {"text": q.answers, "answer_start": q.starts},
        }
        for q in questions
    ]
    path.write_text("\n".join(map(json.dumps, records)))
    return path
