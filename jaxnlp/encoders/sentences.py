"""A pretrained model that gives each text one vector: loading, encoding and saving it."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jax.tree_util import Partial

from jaxnlp.devices import data_parallel, on_one_device, replicate, require_not_forked
from jaxnlp.encoders import modules, running
from jaxnlp.encoders.checkpoint import Checkpoint, open_folder, read_transformer
from jaxnlp.encoders.families import family_of
from jaxnlp.encoders.packing import SEGMENTS_IN_ROW, Segment, as_tokens
from jaxnlp.encoders.weights import Tensors, to_tensors
from jaxnlp.errors import JaxnlpError, notify, require_choice, require_count, some_of
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.model_folder import save_model
from jaxnlp.files.streams import PathLike
from jaxnlp.models import pooling
from jaxnlp.models.encoder import Encoder, Tokens
from jaxnlp.models.pooling import Pooling
from jaxnlp.models.sentence import SentenceModel
from jaxnlp.progress import progress_bar
from jaxnlp.text.inputs import as_texts
from jaxnlp.text.language import ENGLISH, language_of
from jaxnlp.trees import require_same_shapes

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
AUTO = "auto"
KIND = "encoder"
_TEXTS_AT_ONCE = 8192  # bounds the memory that tokens take
_FEWEST_FOR_BAR = 200  # fewer texts are done before a progress bar could be read


@dataclass(frozen=True, eq=False, repr=False)
class SentenceEncoder:
    """A transformer and its pooling, which give each text one vector. `load` returns one.

    Attributes:
        checkpoint: The tokenizer and the stored settings.
        params: The transformer's parameters, for `jaxnlp.models.encoder.apply`.
        pooling: The parameters and config for `jaxnlp.models.pooling.apply`.
        settings: The length limit, the prompts and the like.
        dtype: "float32" or "bfloat16", for the inputs of the layers' weight products.
        mesh: The devices that share each batch.
        pooler: BERT's pooler, which is never run but is saved, since transformers expects it.
    """

    checkpoint: Checkpoint
    params: Encoder
    pooling: Pooling
    settings: modules.Settings
    dtype: str
    mesh: Mesh | None
    pooler: Tensors

    def __repr__(self) -> str:
        return f"<SentenceEncoder {self.checkpoint.name}>"

    def __deepcopy__(self, memo: object) -> "SentenceEncoder":
        return self  # it never changes, and scikit-learn copies an estimator's options often

    @property
    def width(self) -> int:
        """The length of the vectors that `encode` returns."""
        pooled = self.params.config.width * len(self.pooling.config.modes)
        width = len(self.pooling.layers[-1].bias) if self.pooling.layers else pooled
        return min(width, self.settings.general.get("truncate_dim") or width)

    @property
    def prompts(self) -> dict[str, str]:
        """The prompts that the checkpoint names, such as "query" and "document"."""
        return {
            name: text or "" for name, text in (self.settings.general.get("prompts") or {}).items()
        }

    @property
    def model(self) -> SentenceModel:
        """`params` and `pooling` together, for the losses in `jaxnlp.models.sentence`."""
        return SentenceModel(self.params, self.pooling)

    def encode(self, texts: Iterable[str] | str, *, prompt: str | None = None) -> np.ndarray:
        """Returns float32 vectors [texts, width], pooled as the checkpoint says.

        Texts past the length limit are cut, and a `JaxnlpWarning` says how many. On a terminal,
        many texts get a progress bar.

        >>> load().encode(["Where is my parcel?", "My order is late."]).shape  # doctest: +SKIP
        (2, 384)

        Args:
            texts: The texts; a bare string is one.
            prompt: What to put before each, such as `prompts["query"]`. By default the
                checkpoint's default prompt, if it has one.
        """
        texts = as_texts(texts)
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        vectors = np.empty((len(texts), self.width), np.float32)
        blocks = (texts[start : start + _TEXTS_AT_ONCE] for start in starts)
        encoded = self.encode_blocks(blocks, prompt=prompt, total=len(texts))
        for block, start in zip(encoded, starts, strict=True):
            vectors[start : start + len(block)] = block
        return vectors

    def encode_blocks(
        self, blocks: Iterable[Sequence[str]], *, prompt: str | None = None, total: int = 0
    ) -> Iterator[np.ndarray]:
        """Yields `encode` of each list of texts in turn, and reports the cut ones at the end.

        Args:
            blocks: Lists of texts. Only one is held at a time.
            prompt: As for `encode`.
            total: How many texts there are in all, for the progress bar; 0 shows none.
        """
        done = cut = 0
        is_long = total >= _FEWEST_FOR_BAR
        with progress_bar("Encoding", total, is_shown=is_long, prints_above=True) as update:

            def advance(count: int) -> None:
                update(advance=count)

            for block in map(as_texts, blocks):
                numbers = {text: number for number, text in enumerate(dict.fromkeys(block))}
                segments, is_cut = self._tokenize(list(numbers), prompt)
                places = [numbers[text] for text in block]
                done, cut = done + len(block), cut + int(is_cut[places].sum())
                advance(len(block) - len(numbers))  # repeated texts are encoded once
                yield self._vectors(segments, self.tokens_skipped(prompt), advance)[places]
        self._report_cut(cut, done)

    def tokenize(
        self,
        texts: Iterable[str] | str,
        *,
        prompt: str | None = None,
        max_tokens: int | None = None,
    ) -> list[Segment]:
        """Returns each text's tokens, with the prompt's and the control tokens.

        Texts are cut and reported as for `encode`. A `max_tokens` below that limit cuts them
        sooner, which is not reported.
        """
        if max_tokens is not None:
            require_count("max_tokens", max_tokens, minimum=3)
        segments, is_cut = self._tokenize(as_texts(texts), prompt, max_tokens)
        if max_tokens is None or max_tokens >= self.settings.max_tokens:
            self._report_cut(int(is_cut.sum()), len(segments))
        return segments

    def featurize(self, texts: Iterable[str] | str, *, prompt: str | None = None) -> Tokens:
        """Returns the inputs for `jaxnlp.models.encoder.apply`, with a row for each text."""
        segments = self.tokenize(texts, prompt=prompt)
        longest = max(map(len, segments), default=0)
        return as_tokens([[each] for each in segments], longest, self.checkpoint.first_position)

    def tokens_skipped(self, prompt: str | None = None) -> int:
        """Returns how many of a text's first tokens pooling leaves out: 0, or the prompt's."""
        if self.settings.pools_prompt or not self._prompt(prompt):
            return 0
        (alone,), _ = self._tokenize([""], prompt)
        return len(alone) - len(self.checkpoint.tokenizer.frame.after)

    def replace(
        self, *, params: Encoder | None = None, pooling: Pooling | None = None
    ) -> "SentenceEncoder":
        """Returns the same encoder with other parameters, of the same shapes."""
        new = SentenceModel(params or self.params, pooling or self.pooling)
        require_same_shapes(new.encoder, self.params, "params")
        require_same_shapes(new.pooling, self.pooling, "pooling")
        return dataclasses.replace(self, params=new.encoder, pooling=new.pooling)

    def save(self, folder: PathLike) -> None:
        """Saves the encoder as a checkpoint that sentence-transformers loads too."""
        save_model(folder, KIND, {"history": self.checkpoint.history}, self.files())

    def files(self) -> dict[str, Any]:
        """Returns the files that `save` writes, by name. `read_encoder_folder` reads them back."""
        tensors = to_tensors(self.params, family_of(self.checkpoint.config).tensor_names)
        pooled = modules.module_files(self.settings, self.pooling, self.params.config.width)
        return self.checkpoint.files(tensors | self.pooler, "Model") | pooled

    def _prompt(self, prompt: str | None) -> str:
        default = self.prompts.get(self.settings.general.get("default_prompt_name", ""), "")
        return default if prompt is None else as_texts([prompt], "prompt")[0]

    def _tokenize(
        self, texts: list[str], prompt: str | None, max_tokens: int | None = None
    ) -> tuple[list[Segment], np.ndarray]:
        """Returns the texts' segments, and which of them were cut."""
        prompt, tokenizer = self._prompt(prompt), self.checkpoint.tokenizer
        texts = [prompt + text for text in texts]
        if self.settings.lowercase:
            texts = [text.lower() for text in texts]
        before, after = tokenizer.frame.before, tokenizer.frame.after
        limit = min(self.settings.max_tokens, max_tokens or self.settings.max_tokens)
        room = limit - len(before) - len(after)
        found = tokenizer.first_ids(texts, room + 1)
        framed = (np.array([*before, *ids[:room], *after], np.int32) for ids in found)
        is_cut = np.array([len(ids) > room for ids in found], bool)
        return [Segment(ids, np.zeros(len(ids), np.int32)) for ids in framed], is_cut

    def _report_cut(self, cut: int, total: int) -> None:
        if cut:
            notify(
                f"{cut:,} of {total:,} texts are longer than the encoder's limit of "
                f"{self.settings.max_tokens} tokens; it reads only their beginning"
            )

    def _vectors(
        self, segments: Sequence[Segment], skip: int, advance: running.Advance
    ) -> np.ndarray:
        require_not_forked()
        model, first = self._placed_model, self.checkpoint.first_position
        head = Partial(pool_each_segment, model.pooling, skip)
        vectors = np.empty((len(segments), self.width), np.float32)
        for row, pooled in running.run(model.encoder, head, segments, first, self.mesh, advance):
            vectors[row] = pooled[: len(row), : vectors.shape[1]]
        if not np.isfinite(vectors).all():
            raise JaxnlpError("the encoder's vectors are not finite; its weights are damaged")
        return vectors

    @cached_property
    def _placed_model(self) -> SentenceModel:
        params = running.cast(self.params, self.dtype)
        return replicate(on_one_device(SentenceModel(params, self.pooling)), self.mesh)


def pool_each_segment(
    params: Pooling, skip: int, hidden: jax.Array, segments: jax.Array
) -> jax.Array:
    """Returns [rows, SEGMENTS_IN_ROW, width], whether or not a row holds that many."""
    mask = segments[:, None] == jnp.arange(1, SEGMENTS_IN_ROW + 1)[:, None]
    return pooling.apply(params, hidden[:, None], mask, skip)


def load(
    name: PathLike = DEFAULT_MODEL,
    *,
    revision: str | None = None,
    max_tokens: int | None = None,
    dtype: Any = None,
    mesh: Mesh | None = None,
) -> SentenceEncoder:
    """Loads a sentence-transformers checkpoint, or a plain transformer, whose mean is then taken.

    Args:
        name: A folder, or a name on the Hugging Face hub, which is downloaded once. The default
            knows only English; `MULTILINGUAL_MODEL` knows some 50 languages.
        revision: A branch, tag or commit on the hub.
        max_tokens: Where texts are cut; by default where the checkpoint says.
        dtype: "float32" or "bfloat16", for the inputs of the layers' weight products. Sums and
            parameters stay float32. By default bfloat16 if the hardware makes it fast.
        mesh: The devices to use; by default all of this process.
    """
    if name == AUTO:
        raise JaxnlpError(
            f'"auto" picks an encoder by the language of texts, and here there are none; name '
            f"one, such as {DEFAULT_MODEL} for English or {MULTILINGUAL_MODEL} for other languages"
        )
    with open_folder(name, revision, modules.files_needed) as folder:
        encoder = read_encoder_folder(folder, str(name))
    if max_tokens is not None:
        limit = encoder.params.config.positions - encoder.checkpoint.first_position
        require_count("max_tokens", max_tokens, minimum=3, maximum=limit)
        settings = dataclasses.replace(encoder.settings, max_tokens=int(max_tokens))
        encoder = dataclasses.replace(encoder, settings=settings)
    dtype = encoder.dtype if dtype is None else dtype
    dtype = dtype if isinstance(dtype, str) else jnp.dtype(dtype).name
    require_choice("dtype", dtype, ("float32", "bfloat16"))
    return dataclasses.replace(encoder, dtype=dtype, mesh=data_parallel(mesh, local=True))


def read_encoder_folder(folder: Folder, name: str) -> SentenceEncoder:
    """Returns the encoder in an open folder, which may be part of another model, with defaults."""
    found = modules.read_modules(folder)
    config, tokenizer, params, others = read_transformer(folder)
    checkpoint = Checkpoint(name, config, tokenizer, folder.settings.get("history", []))
    max_tokens = min(found.settings.max_tokens, params.config.positions - checkpoint.first_position)
    require_count("max_seq_length", max_tokens, minimum=3)
    if modules.MODULES not in folder:
        notify(f"{name} does not say how to pool its token vectors, so their mean is taken")
    return SentenceEncoder(
        checkpoint,
        params,
        modules.read_pooling(folder, found, params.config.width),
        dataclasses.replace(found.settings, max_tokens=max_tokens),
        dtype=running.fastest_dtype(),
        mesh=data_parallel(None, local=True),
        pooler={
            key: np.array(value, "f4") for key, value in others.items() if key.startswith("pooler.")
        },
    )


def as_encoder(
    encoder: PathLike | SentenceEncoder, texts: Sequence[str] = (), **options: Any
) -> SentenceEncoder:
    """Returns a loaded encoder as it is, and loads one that is named, with `load`'s options.

    "auto" loads the English or the multilingual default, whichever suits `texts`, and a
    `JaxnlpWarning` says which.
    """
    if isinstance(encoder, SentenceEncoder):
        if options:
            raise JaxnlpError(f"the encoder is loaded already; give {some_of(options)} to `load`")
        return encoder
    if encoder == AUTO:
        language = language_of(texts)
        encoder = DEFAULT_MODEL if language == ENGLISH else MULTILINGUAL_MODEL
        notify(f"the texts' language seems to be {language!r}, so the encoder is {encoder}")
    return load(encoder, **options)
