"""A checkpoint's tokenizer, made to treat every text as plain text."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from jaxnlp.errors import ModelError, notify

_SURROGATE = re.compile("[\ud800-\udfff]")
# The names in tokenizer_config.json, and `BertNormalizer`'s for them.
_NORMALIZER_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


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
        has_one_type: Whether the model lacks a token type for the second text of a pair.
    """

    def __init__(self, files: Mapping[str, bytes], has_one_type: bool = False) -> None:
        self.files = dict(files)
        settings = json.loads(files.get("tokenizer_config.json", b"{}"))
        try:
            tokenizer = _build(files, settings)
            _configure_normalizer(tokenizer, settings)
        except ModelError:
            raise
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"its tokenizer cannot be read: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.frame = _frame(tokenizer, has_one_type)
        self._original, self._plain = tokenizer, _without_control_tokens(tokenizer)

    def __len__(self) -> int:
        return int(self._original.get_vocab_size())

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        """Returns each text's ids, and where each token lies in the text."""
        cleaned = [_SURROGATE.sub("\ufffd", text) for text in texts]
        return [
            Encoded(np.array(each.ids, np.int32), np.array(each.offsets, np.int32).reshape(-1, 2))
            for each in self._plain.encode_batch(cleaned, add_special_tokens=False)
        ]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Returns the tokens as the vocabulary spells them."""
        return [self._original.id_to_token(i) or "" for i in ids]

    def files_to_save(self) -> dict[str, bytes]:
        """Returns the files that it was built from, and a tokenizer.json."""
        return self.files | {"tokenizer.json": self._original.to_str().encode()}


def _build(files: Mapping[str, bytes], settings: dict[str, Any]) -> Tokenizer:
    """Returns the tokenizer in tokenizer.json, or else one made from a vocabulary's files."""
    if "tokenizer.json" in files:
        return Tokenizer.from_buffer(files["tokenizer.json"])
    if settings.get("word_tokenizer_type", "basic") != "basic":  # as Japanese BERT has
        raise ModelError(
            f"its tokenizer splits words with {settings['word_tokenizer_type']}, which is not "
            "supported; choose a model that has a tokenizer.json"
        )
    if "vocab.txt" in files:
        tokenizer = _word_pieces(files["vocab.txt"].decode("utf-8-sig"), settings)
    elif {"vocab.json", "merges.txt"} <= files.keys():
        tokenizer = _byte_pairs(
            json.loads(files["vocab.json"]), files["merges.txt"].decode(), settings
        )
    else:
        raise ModelError(
            "it has no tokenizer.json, vocab.txt, or vocab.json with merges.txt. Convert a "
            "SentencePiece model with transformers: "
            "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)"
        )
    added = json.loads(files.get("added_tokens.json", b"{}"))
    tokenizer.add_tokens(sorted(added, key=added.get))
    return tokenizer


def _configure_normalizer(tokenizer: Tokenizer, settings: dict[str, Any]) -> None:
    """Applies tokenizer_config.json, which as in transformers outranks tokenizer.json."""
    if isinstance(tokenizer.normalizer, normalizers.BertNormalizer):
        for setting, attribute in _NORMALIZER_SETTINGS.items():
            if settings.get(setting) is not None:
                setattr(tokenizer.normalizer, attribute, bool(settings[setting]))


def _word_pieces(text: str, settings: dict[str, Any]) -> Tokenizer:
    """Returns BERT's tokenizer, given the text of a vocab.txt."""
    words = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    ids = dict(zip(words, range(len(words)), strict=True))
    # Markers such as [CLS], and Chinese BERT's <S> and <T>, have capitals in any vocabulary.
    is_cased = any(
        word != word.lower() and word.isascii() and word[0] not in "[<" for word in words
    )
    lowercase = bool(settings.get("do_lower_case", not is_cased))
    if lowercase and is_cased:
        notify("tokenizer_config.json asks for lower case, although the vocabulary has capitals")
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
    )
    return tokenizer


def _byte_pairs(ids: dict[str, int], merges: str, settings: dict[str, Any]) -> Tokenizer:
    """Returns RoBERTa's tokenizer, given a vocab.json and the text of a merges.txt."""
    lines = [line for line in re.split("\r?\n", merges) if line and not line.startswith("#version")]
    pairs = [(left, right) for left, _, right in (line.partition(" ") for line in lines)]
    tokenizer = Tokenizer(models.BPE(ids, pairs))
    space = bool(settings.get("add_prefix_space", False))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=space)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", ids["</s>"]), ("<s>", ids["<s>"]), add_prefix_space=space
    )
    return tokenizer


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
                entry[0] = f"\0 {entry[0]}"
        stored["added_tokens"] = [token for token in stored["added_tokens"] if not token["special"]]
        return Tokenizer.from_str(json.dumps(stored))
    tokenizer.encode_special_tokens = True
    return tokenizer
