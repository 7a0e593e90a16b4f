"""Builds a `tokenizers.Tokenizer` from whichever tokenizer files a checkpoint has."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from jaxnlp.errors import ModelError, notify

# The names in tokenizer_config.json, and `BertNormalizer`'s for them.
_NORMALIZER_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def build_tokenizer(files: Mapping[str, bytes], model_type: str) -> Tokenizer:
    """Returns the tokenizer in a checkpoint's files, with stored length limits switched off.

    Args:
        files: The tokenizer's files, as their names and bytes.
        model_type: From config.json. It names the tokenizer if tokenizer_config.json does not.
    """
    settings = json.loads(files.get("tokenizer_config.json", b"{}"))
    try:
        tokenizer = _build(files, settings, settings.get("tokenizer_class") or model_type)
        _configure_normalizer(tokenizer, settings)
    except ModelError:
        raise
    except Exception as error:  # the library raises nothing narrower
        raise ModelError(f"its tokenizer cannot be read: {error}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _build(files: Mapping[str, bytes], settings: dict[str, Any], kind: str) -> Tokenizer:
    """Returns the tokenizer in tokenizer.json, or else one made from a vocabulary's files."""
    if "tokenizer.json" in files:
        return Tokenizer.from_buffer(files["tokenizer.json"])
    if settings.get("word_tokenizer_type", "basic") != "basic":  # as Japanese BERT has
        raise ModelError(
            f"its tokenizer splits words with {settings['word_tokenizer_type']}, which is not "
            "supported; choose a model that has a tokenizer.json"
        )
    if "vocab.txt" in files:
        text = files["vocab.txt"].decode("utf-8-sig")
        tokenizer = _word_pieces(text, settings, is_mpnet="mpnet" in kind.lower())
    elif {"vocab.json", "merges.txt"} <= files.keys():
        tokenizer = _byte_pairs(
            json.loads(files["vocab.json"]), files["merges.txt"].decode(), settings
        )
    elif "sentencepiece.bpe.model" in files:
        tokenizer = _sentence_pieces(files["sentencepiece.bpe.model"], "camembert" in kind.lower())
    else:
        raise ModelError(
            "it has no tokenizer.json, vocab.txt, sentencepiece.bpe.model, or vocab.json with "
            "merges.txt; copy them from the model that it was trained from"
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


def _word_pieces(text: str, settings: dict[str, Any], is_mpnet: bool) -> Tokenizer:
    """Returns BERT's or MPNet's tokenizer, given the text of a vocab.txt."""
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
    frame = processors.RobertaProcessing if is_mpnet else processors.BertProcessing
    end, start = ("</s>", "<s>") if is_mpnet else ("[SEP]", "[CLS]")
    tokenizer.post_processor = frame((end, ids[end]), (start, ids[start]))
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


def _sentence_pieces(contents: bytes, is_camembert: bool) -> Tokenizer:
    """Returns XLM-RoBERTa's or CamemBERT's tokenizer, given a SentencePiece model.

    Both were trained with fairseq, which puts four control tokens before the model's pieces.
    """
    from sentencepiece.sentencepiece_model_pb2 import (  # type: ignore[attr-defined]
        ModelProto,
        TrainerSpec,
    )

    stored = ModelProto.FromString(contents)
    if stored.trainer_spec.model_type != TrainerSpec.UNIGRAM:
        raise ModelError(
            "its SentencePiece model is not a unigram model, and needs a tokenizer.json"
        )
    pieces = [(each.piece, each.score) for each in stored.pieces[3:]]  # past <unk>, <s> and </s>
    controls = ["<s>", "<pad>", "</s>", "<unk>"]
    if is_camembert:
        controls = ["<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED", "<s>", "</s>"]
    vocabulary = [*((name, 0.0) for name in controls), *pieces, ("<mask>", 0.0)]
    tokenizer = Tokenizer(models.Unigram(vocabulary, controls.index("<unk>"), False))
    tokenizer.add_special_tokens([*controls, "<mask>"])
    if rules := stored.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(rules)
    splitters = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>",
        pair="<s> $A </s> </s> $B </s>",
        special_tokens=[(name, controls.index(name)) for name in ("<s>", "</s>")],
    )
    return tokenizer
