"""`jaxnlp demo`"""

import shlex
from pathlib import Path

from jaxnlp.cli.output import show

SAMPLE = Path(__file__).with_name("demo_messages.csv")
EXAMPLE = "I was charged twice for the same order"


def demo() -> None:
    """Train a classifier on a small bundled sample, score it and explain a prediction."""
    from jaxnlp import classify
    from jaxnlp.files import read_labelled

    texts, labels = read_labelled(SAMPLE)
    model = classify.train(
        [text for i, text in enumerate(texts) if i % 4],
        [label for i, label in enumerate(labels) if i % 4],
    )
    sample = shlex.quote(str(SAMPLE))
    show(
        f"Trained on {model.training.examples} model-written customer messages. "
        f"Scores on {len(texts[::4])} held-out ones:\n\n"
        f"{model.evaluate(texts[::4], labels[::4])}\n\n"
        f'Why "{EXAMPLE}" gets its label:\n\n'
        f"{model.explain(EXAMPLE, top=5)}\n\n"
        "Try next, with this sample or any table of texts and labels:\n\n"
        f"  jaxnlp classify train {sample} --out my-model\n"
        '  jaxnlp classify predict my-model "Where is my parcel?"\n'
        '  jaxnlp classify explain my-model "I forgot my password"\n'
        "  jaxnlp --help"
    )
