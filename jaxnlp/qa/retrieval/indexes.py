"""Makes an index or brings it up to date, and opens either an index or documents."""

from typing import TYPE_CHECKING, Any

from jaxnlp.errors import JaxnlpError, ModelError, notify, option, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.qa.retrieval import storage
from jaxnlp.qa.retrieval.collection import Collection, Documents, Progress, as_listed, paths_in

if TYPE_CHECKING:  # searching by words needs no JAX, which is slow to import
    from jaxnlp.encoders.sentences import SentenceEncoder


def index(
    documents: Documents,
    out: PathLike,
    *,
    encoder: "PathLike | SentenceEncoder | None" = None,
    encoding: str | None = None,
    language: str | None = None,
    progress: Progress = lambda step, done, total: None,
) -> Collection:
    """Saves an index of the documents, and returns their `Collection`.

    If `out` is an index already, only the files that have changed are read and encoded, and it
    keeps its options unless others are given. Those are as for `Collection`.

    >>> _ = index({"owls": "Owls hunt at night."}, "owl-index")
    >>> str(Collection.load("owl-index").rank("owl", 1)[0])
    'Owls hunt at night.'
    """
    paths = paths_in(documents := as_listed(documents))
    storage.require_savable(out, paths)
    earlier = _earlier_index(out)
    if earlier:
        encoder, encoding = encoder or earlier.encoder, encoding or earlier.sources.encoding
        language = language or (earlier.language if earlier.is_language_given else None)
    options: dict[str, Any] = {"encoder": encoder, "language": language, "progress": progress}
    collection = Collection(documents, encoding, reuse=earlier, **options)
    collection.save(out)
    if earlier and paths:
        changed = earlier.sources.differences(collection.sources.stamps)
        notify(f"changed, added or gone since {out} was last made: {some_of(changed) or 'no file'}")
    return collection


def _earlier_index(out: PathLike) -> Collection | None:
    """Returns the index in a folder, if there is one and all of it can be read."""
    if not storage.is_index(out):
        return None
    try:
        earlier = Collection.load(out, check=False)
        _ = earlier.encoder
    except ModelError as error:
        notify(f"{error}; making it anew, with only the options that are given now")
        return None
    return earlier


def as_collection(documents: Collection | Documents, **options: Any) -> Collection:
    """Returns a collection as it is, opens a saved index, and reads anything else.

    The options are those of `Collection`. An index has its own encoder and language.
    """
    if isinstance(documents, Collection):
        return documents
    paths = paths_in(documents := as_listed(documents))
    indexes = list(filter(storage.is_index, paths))
    if not indexes:
        return Collection(documents, **options)
    if len(paths) > 1:
        raise JaxnlpError(f"{indexes[0]} is an index, which can only be searched on its own")
    for name in ("encoder", "language"):
        if options.get(name) is not None:
            raise JaxnlpError(f"{indexes[0]} is an index; give {option(name)} when it is made")
    return Collection.load(indexes[0])
