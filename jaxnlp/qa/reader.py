"""A model that answers questions, in three public steps: tokenize, logits, decode."""

import dataclasses
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from jax.sharding import Mesh
from jax.tree_util import Partial

from jaxnlp.devices import on_one_device, replicate, require_not_forked
from jaxnlp.encoders import running
from jaxnlp.encoders.packing import as_tokens
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.questions import Question, as_questions
from jaxnlp.models import span_head
from jaxnlp.models.encoder import Dense, Tokens
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa import decoding, storage
from jaxnlp.qa.decoding import Answer
from jaxnlp.qa.passages import Passage
from jaxnlp.qa.retrieval.collection import Collection, Documents
from jaxnlp.qa.retrieval.indexes import as_collection
from jaxnlp.qa.scores import Evaluation, score
from jaxnlp.qa.storage import ReaderCheckpoint
from jaxnlp.qa.windows import Window, Windowing
from jaxnlp.text.inputs import as_texts
from jaxnlp.trees import require_same_shapes

PASSAGES_READ = 8
_CHARACTERS_AT_ONCE = 1 << 20
_Job: TypeAlias = tuple[str, list[Passage]]  # a question, and what to read for it

# A model that was trained to say "no answer" says it to all of these.
_UNANSWERABLE = [
    ("Who painted the bridge?", "Salt dissolves in warm water within about two minutes."),
    ("How many moons does it have?", "Anna Weber opened her bakery in Leeds."),
    ("When did the war end?", "Owls hunt mice and voles in the fields."),
]


@dataclass(frozen=True)
class Findings:
    """The answers that `qa.ask` or `Reader.search` found, and how much was read for them.

    Attributes:
        answers: The answers, the best first.
        passages_read: How many passages the model read.
        passages: How many the documents have.
    """

    answers: list[Answer]
    passages_read: int
    passages: int

    @property
    def answer(self) -> Answer:
        """The likeliest answer, which may be "no answer"."""
        return self.answers[0]

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values for JSON: the best answer's fields, every answer and the counts."""
        answers = [answer.to_dict() for answer in self.answers]
        counts = {"passages_read": self.passages_read, "passages": self.passages}
        return {**answers[0], "answers": answers, **counts}


@dataclass(frozen=True, eq=False, repr=False)
class Reader:
    """A model that finds the answer to a question in a text. `load` and `train` return one.

    Wherever a method takes `threshold`, an answer with a lower score counts as no answer.

    Attributes:
        checkpoint: The tokenizer and the stored settings.
        params: The parameters, for `jaxnlp.models.span_head.apply_model`.
        windowing: How contexts are cut up.
        dtype: As for `load`; None is the fastest for the hardware. The parameters stay float32.
        mesh: The devices that share each batch.
    """

    checkpoint: ReaderCheckpoint
    params: SpanModel
    windowing: Windowing
    dtype: Any = None
    mesh: Mesh | None = None

    def __repr__(self) -> str:
        return f"<Reader {self.checkpoint.name}>"

    def replace(self, *, params: SpanModel) -> "Reader":
        """Returns the same reader with other parameters, of the same shapes."""
        require_same_shapes(params, self.params, "params")
        return dataclasses.replace(self, params=params)

    def tokenize(self, question: str, context: str) -> list[Window]:
        """Returns the overlapping windows that together hold the whole context."""
        passage = Passage.whole(*as_texts([context], "context"))
        return self._split(_as_asked([question]), [passage])[0]

    def featurize(self, windows: Sequence[Window]) -> Tokens:
        """Returns the inputs for `apply_model`, with a row for each window."""
        longest = max(map(len, windows), default=0)
        return as_tokens([[window] for window in windows], longest, self.checkpoint.first_position)

    def logits(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """Runs the model, and returns each window's start and end logits, [tokens, 2]."""
        if self.params.head is None:
            raise JaxnlpError(
                f"{self.checkpoint.name} has no question-answering head, so its answers would be "
                "random; fine-tune it first, or choose a model that was"
            )
        require_not_forked()
        params = self._placed_params
        found: dict[int, np.ndarray] = {}
        head, first = Partial(_span_logits, params.head), self.checkpoint.first_position
        for row, logits in running.run(params.encoder, head, windows, first, self.mesh):
            ends = np.cumsum([len(windows[i]) for i in row])
            found.update(zip(row, np.split(logits, ends), strict=False))
        return [found[i] for i in range(len(windows))]

    def decode(
        self,
        windows: Sequence[Window],
        logits: Sequence[np.ndarray],
        k: int = 1,
        threshold: float = 0,
    ) -> list[Answer]:
        """Returns the k likeliest answers to one question, of which "no answer" may be one."""
        if not 0 <= threshold <= 1:
            raise JaxnlpError(f"threshold must be from 0 to 1; got {threshold}")
        longest = self.windowing.longest_answer
        found = decoding.decode(windows, logits, k, longest, self.knows_no_answer)
        kept = [answer for answer in found if answer.score >= threshold or not answer]
        return kept or [Answer("", 1 - found[0].score)]

    def answer(self, question: str, context: str, *, threshold: float = 0) -> Answer:
        """Returns the likeliest answer in the context, which is false if there is none."""
        return self.top_answers(question, context, 1, threshold=threshold)[0]

    def top_answers(
        self, question: str, context: str, k: int = 5, *, threshold: float = 0
    ) -> list[Answer]:
        """Returns the k likeliest answers that do not overlap, the best first."""
        windows = self.tokenize(question, context)
        return self.decode(windows, self.logits(windows), k, threshold)

    def answer_many(
        self, questions: Iterable[str] | str, contexts: Iterable[str] | str, *, threshold: float = 0
    ) -> list[Answer]:
        """Returns an answer for each pair. A bare string goes with every item of the other side."""
        asked, texts = _as_asked(questions), as_texts(contexts, "contexts")
        if isinstance(questions, str):
            asked *= len(texts)
        elif isinstance(contexts, str):
            texts *= len(asked)
        if len(asked) != len(texts):
            raise JaxnlpError(f"there are {len(asked):,} questions but {len(texts):,} contexts")
        jobs = ((q, [Passage.whole(text)]) for q, text in zip(asked, texts, strict=True))
        return [answers[0] for answers, _ in self._read(jobs, 1, threshold)]

    def search(
        self,
        question: str,
        documents: Collection | Documents,
        k: int = 1,
        *,
        passages: int | None = None,
        read_all: bool = False,
        threshold: float = 0,
    ) -> Findings:
        """Puts a question to many documents, and returns answers that name their place.

        Args:
            question: The question.
            documents: A `Collection`, what makes one, or the folder of an index.
            k: How many answers.
            passages: Read only this many, those most like the question. By default 8, unless
                there is little text.
            read_all: Read every document whole.
            threshold: The lowest score that counts as an answer.
        """
        options: dict[str, Any] = {"passages": passages, "read_all": read_all}
        return next(self.search_many([question], documents, k, threshold=threshold, **options))

    def search_many(
        self,
        questions: Iterable[str],
        documents: Collection | Documents,
        k: int = 1,
        *,
        passages: int | None = None,
        read_all: bool = False,
        threshold: float = 0,
    ) -> Iterator[Findings]:
        """Yields what `search` returns for each question. They share the model's batches."""
        collection, asked = as_collection(documents), _as_asked(questions)
        total = len(collection.passages)
        is_read_whole = read_all or (passages is None and collection.is_small)
        chosen: Iterable[list[Passage]]
        if is_read_whole:
            chosen = [list(map(Passage.whole, collection.documents))] * len(asked)
        else:
            require_count("passages", passages := PASSAGES_READ if passages is None else passages)
            chosen = collection.rank_many(asked, passages)
        for answers, count in self._read(zip(asked, chosen, strict=True), k, threshold):
            yield Findings(answers, total if is_read_whole else count, total)

    def evaluate(
        self,
        data: PathLike | Iterable[Question],
        *,
        threshold: float = 0,
        sample: int | None = None,
    ) -> Evaluation:
        """Returns the official exact match and F1 on a file or a list of questions.

        With `sample`, only so many are scored: the same random ones each time.
        """
        questions = as_questions(data)
        if sample is not None:
            require_count("sample", sample)
            questions = random.Random(0).sample(questions, min(sample, len(questions)))
        pairs = [q.question for q in questions], [q.context for q in questions]
        return score(questions, [a.text for a in self.answer_many(*pairs, threshold=threshold)])

    def save(self, folder: PathLike) -> None:
        """Saves the reader as a checkpoint that transformers loads too."""
        storage.save(folder, self.checkpoint, self.params)

    @cached_property
    def knows_no_answer(self) -> bool:
        """Whether the model was trained to say "no answer". If unknown, three questions test it."""
        if self.checkpoint.no_answer is not None:
            return self.checkpoint.no_answer
        roomy = dataclasses.replace(self.windowing, window=max(self.windowing.window, 200))
        questions, contexts = zip(*_UNANSWERABLE, strict=True)
        passages = list(map(Passage.whole, contexts))
        windows = [each[0] for each in roomy.split(self.checkpoint.tokenizer, questions, passages)]
        pairs = zip(windows, self.logits(windows), strict=True)
        return not any(decoding.decode([w], [logits], 1, 30, True)[0] for w, logits in pairs)

    @cached_property
    def _placed_params(self) -> SpanModel:
        dtype = running.fastest_dtype() if self.dtype is None else self.dtype
        params = self.params.replace(encoder=running.cast(self.params.encoder, dtype))
        return replicate(on_one_device(params), self.mesh)

    def _split(self, questions: Sequence[str], passages: Sequence[Passage]) -> list[list[Window]]:
        return self.windowing.split(self.checkpoint.tokenizer, questions, passages)

    def _read(
        self, jobs: Iterable[_Job], k: int, threshold: float
    ) -> Iterator[tuple[list[Answer], int]]:
        """Yields each question's answers, and the number of passages that were read for it."""
        for part in _in_parts(jobs):
            questions = [question for question, passages in part for _ in passages]
            groups = self._split(questions, [each for _, passages in part for each in passages])
            logits = iter(self.logits([window for group in groups for window in group]))
            waiting = iter(groups)
            for _, passages in part:
                windows = [window for group in islice(waiting, len(passages)) for window in group]
                found = self.decode(windows, list(islice(logits, len(windows))), k, threshold)
                yield found, len(passages)


def _as_asked(questions: Iterable[str] | str) -> list[str]:
    """Returns the questions as a list, and refuses an empty one."""
    asked = as_texts(questions, "questions")
    for number, question in enumerate(asked):
        if not question.strip():
            raise JaxnlpError(f"question {number} is empty" if number else "the question is empty")
    return asked


def _span_logits(head: Dense, hidden: Any, segments: Any) -> Any:
    return span_head.apply(head, hidden)


def _in_parts(jobs: Iterable[_Job]) -> Iterator[list[_Job]]:
    """Yields runs of jobs, short enough to bound the memory that tokens and logits take."""
    part, size = [], 0
    for question, passages in jobs:
        part.append((question, passages))
        size += sum(len(question) + each.end - each.start for each in passages)
        if size >= _CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part
