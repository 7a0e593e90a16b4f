"""A checkpoint's tokenizer, made to treat every text as plain text."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, models

from jaxnlp.encoders.vocabularies import build_tokenizer
from jaxnlp.errors import ModelError

_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD_END = re.compile(r"(?<=\S)[ \n]")
_NEVER_TYPED = "\0 "  # no piece of a text has a space


class Encoded(NamedTuple):
    """A text's tokens, without control tokens."""

    ids: np.ndarray  # [tokens]
    offsets: np.ndarray  # [tokens, 2] in the text's code points


@dataclass(frozen=True)
class Frame:
    """The control tokens that surround a pair of texts, such as `[CLS] first [SEP] second [SEP]`.

    Attributes:
        before: The ids before the first text.
        between: The ids between the texts.
        after: The ids after the second text.
        types: The token type of each control token and of each text, in the order that they come.
    """

    before: list[int]
    between: list[int]
    after: list[int]
    types: list[int]

    def __len__(self) -> int:
        return len(self.before) + len(self.between) + len(self.after)

    def join(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids and the token types of two texts' ids in this frame."""
        ids = np.concatenate([self.before, first, self.between, second, self.after])
        counts = np.ones(len(self.types), int)
        counts[len(self.before)], counts[-1 - len(self.after)] = len(first), len(second)
        return ids.astype(np.int32), np.repeat(np.array(self.types, np.int32), counts)


class TextTokenizer:
    """Turns texts into token ids. A `[SEP]` or `</s>` typed in a text stays text.

    Args:
        files: A checkpoint's tokenizer files, as their names and bytes.
        model_type: From the checkpoint's config.json.
        has_one_type: Whether the model lacks a token type for the second text of a pair.
    """

    def __init__(
        self, files: Mapping[str, bytes], model_type: str = "bert", *, has_one_type: bool = False
    ) -> None:
        self.files, self._model_type, self._has_one_type = dict(files), model_type, has_one_type
        tokenizer = build_tokenizer(files, model_type)
        self.frame, self._size = _frame(tokenizer, has_one_type), int(tokenizer.get_vocab_size())
        self._plain = _without_control_tokens(tokenizer)

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        """Makes a copy from the files, as the library's own copy reads a typed `[SEP]` again."""
        build = partial(TextTokenizer, has_one_type=self._has_one_type)
        return build, (self.files, self._model_type)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        """Returns each text's ids, and where each token lies in the text."""
        cleaned = list(map(_encodable, texts))
        return [
            Encoded(np.array(each.ids, np.int32), np.array(each.offsets, np.int32).reshape(-1, 2))
            for each in self._plain.encode_batch(cleaned, add_special_tokens=False)
        ]

    def first_ids(self, texts: Sequence[str], count: int) -> list[list[int]]:
        """Returns each text's first `count` ids, and reads little more of it than those take."""
        found: list[list[int]] = [[] for _ in texts]
        waiting, characters = list(range(len(texts))), 8 * count
        while waiting:
            # No token spans the end of a word, so a text that is cut there keeps its first tokens.
            ends = [_WORD_END.search(texts[i], characters) for i in waiting]
            cuts = {i: end.start() for i, end in zip(waiting, ends, strict=True) if end}
            cleaned = [_encodable(texts[i][: cuts.get(i)]) for i in waiting]
            encoded = self._plain.encode_batch_fast(cleaned, add_special_tokens=False)
            for i, each in zip(waiting, encoded, strict=True):
                found[i] = each.ids[:count]
            waiting = [i for i in cuts if len(found[i]) < count]
            characters *= 4
        return found

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Returns the tokens as the vocabulary spells them."""
        return [(self._plain.id_to_token(i) or "").removeprefix(_NEVER_TYPED) for i in ids]

    def files_to_save(self) -> dict[str, bytes]:
        """Returns the files that it was built from, and a tokenizer.json."""
        original = build_tokenizer(self.files, self._model_type)
        return self.files | {"tokenizer.json": original.to_str().encode()}


def _encodable(text: str) -> str:
    """Returns the text without lone surrogates, which the library refuses, at the same length."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _frame(tokenizer: Tokenizer, has_one_type: bool) -> Frame:
    """Finds the control tokens by encoding a pair of texts."""
    pair = tokenizer.encode("a", "a")
    parts, types = pair.sequence_ids, [0] * len(pair) if has_one_type else pair.type_ids
    if not {0, 1} <= set(parts) or parts[0] is not None:
        raise ModelError("its tokenizer does not put a start token before a pair of texts")
    first, second = parts.index(0), parts.index(1)
    return Frame(
        before=pair.ids[:first],
        between=pair.ids[first + parts.count(0) : second],
        after=pair.ids[second + parts.count(1) :],
        types=[types[i] for i, part in enumerate(parts) if part is None or i in (first, second)],
    )


def _without_control_tokens(tokenizer: Tokenizer) -> Tokenizer:
    """Returns a tokenizer in which a "</s>" typed in a text cannot become the separator."""
    if isinstance(tokenizer.model, models.Unigram):
        # This model finds them in its own vocabulary, so there they get names that never occur.
        stored = json.loads(tokenizer.to_str())
        special = {token["content"] for token in stored["added_tokens"] if token["special"]}
        for entry in stored["model"]["vocab"]:
            if entry[0] in special:
                entry[0] = _NEVER_TYPED + entry[0]
        stored["added_tokens"] = [token for token in stored["added_tokens"] if not token["special"]]
        return Tokenizer.from_str(json.dumps(stored))
    tokenizer.encode_special_tokens = True
    return tokenizer
