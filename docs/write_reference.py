"""Writes reference.md from the signatures and docstrings: `python docs/write_reference.py`."""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

PAGE = Path(__file__).with_name("reference.md")

# With None, the module's `__all__`.
PUBLIC = {
    "classify": None,
    "classify.estimator": "TextClassifier",
    "embed": None,
    "encoders": None,
    "qa": None,
    "training": None,
    "gradients": "check assert_correct Report ParameterReport",
    "gradients.logistic": "backward",
    "gradients.mlp": "backward squared_error_backward",
    "gradients.cases": "check_models",
    "gradients.bag": "backward",
    "gradients.pooling": "backward",
    "gradients.pairs": "contrastive_backward ranking_backward",
    "gradients.word2vec": "skipgram_backward cbow_backward",
    "gradients.subwords": "skipgram_backward cbow_backward",
    "gradients.span_head": "backward",
    "gradients.encoder": "layer_backward",
    "models.logistic": "Config Linear init apply loss",
    "models.mlp": "Config MLP init apply loss squared_error_loss",
    "models.bag": "Config Bag init apply loss",
    "models.embedding": "Config Embedding init apply mean unit cosine",
    "models.word2vec": "Sampling Word2Vec Blocks init skipgram_loss cbow_loss",
    "models.subwords": (
        "Config SubwordModel Spellings SpeltBlocks init apply skipgram_loss cbow_loss"
    ),
    "models.encoder": "Config Encoder Tokens init apply apply_layer",
    "models.pooling": "Config Pooling apply",
    "models.pairs": "contrastive_loss ranking_loss",
    "models.sentence": "SentenceModel Texts apply contrastive_loss ranking_loss",
    "models.span_head": "SpanModel Spans init apply apply_model loss model_loss",
    "models.sparse": "SparseRows",
    "text": None,
    "files": None,
    "errors": "JaxnlpError FileError ModelError NonFiniteError JaxnlpWarning",
}
INTERNAL_MEMBERS = {
    *("from_dict", "from_sums", "has_padding", "is_small", "keys_of_names", "ngrams"),
    *("normalized", "rows", "rows_of_chunk", "units"),
}
INTRODUCTION = """# API reference

`jaxnlp.fit` is `jaxnlp.training.fit`. Names that the manual does not give may change. For the
command line, see `jaxnlp --help`. `python docs/write_reference.py` writes this page from the
docstrings.
"""


def signature(function: Any) -> str:
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return re.sub(r"<function \S+ at 0x\w+>", "...", str(inspect.Signature(parameters)))


def description(thing: Any) -> str:
    """Its own docstring as Markdown, without those that Python makes up for a record."""
    text = inspect.cleandoc(thing.__doc__ or "")
    if text.startswith(f"{getattr(thing, '__name__', '')}("):
        return ""
    text = re.sub(r" *# doctest: .*", "", text)
    text = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^(Returns|Raises):\n    ", r"\1: ", text, flags=re.MULTILINE)
    return re.sub(r"^    (\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        is_inherited = any(hasattr(base, name) for base in kind.__bases__)
        if name.startswith("_") or name in INTERNAL_MEMBERS or is_inherited:
            continue
        if inspect.isfunction(member) or isinstance(member, classmethod):
            name += signature(getattr(kind, name))
        elif not isinstance(member, property | cached_property):
            continue
        text = description(member).replace("\n", "\n  ").replace("\n  \n", "\n\n")
        yield f"- **`.{name}`** {text}".rstrip()


def entry(name: str, thing: Any) -> str:
    if not callable(thing):
        return f"### {name}\n\n`{thing!r}`"
    is_class = inspect.isclass(thing)
    has_arguments = not is_class or dataclasses.is_dataclass(thing)
    has_arguments = has_arguments or bool({"__init__", "_fields"} & vars(thing).keys())
    has_arguments = has_arguments and Protocol not in getattr(thing, "__bases__", ())
    parts = [f"### {name}", f"`{name}{signature(thing)}`" if has_arguments else ""]
    parts += [description(thing), "\n".join(members(thing)) if is_class else ""]
    return "\n\n".join(filter(None, parts))


def reference() -> str:
    sections = [INTRODUCTION.strip()]
    for path, names in PUBLIC.items():
        module = importlib.import_module(f"jaxnlp.{path}")
        sections.append(f"## `jaxnlp.{path}`")
        listed = names.split() if names else module.__all__
        functions_first = sorted(listed, key=lambda name: name[0].isupper())
        sections += [entry(name, getattr(module, name)) for name in functions_first]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
