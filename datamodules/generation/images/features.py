"""Getting each picture's regions into the cache, from whichever kind of file has them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from ...errors import InputError
from ...files.cache import file_stamp
from ..batch import Regions, Source
from ..corpus import Example
from ..vocabularies.base import Tokenized, Vocabulary
from .annotations import Picture
from .bottom_up import read_array, read_tsv
from .store import Features, FeatureStore
from .vision import Extractor

Found = list[str | InputError]  # for each picture, its key in the store or why it has none


class Images:
    """Image sources. An image's one "token" is its place among `keys`."""

    def __init__(self, store: FeatureStore, keys: dict[str, str]) -> None:
        self._store = store
        self._keys = list(keys.values())
        self._rows = {name: row for row, name in enumerate(keys)}
        self.feature_size = store.feature_size(self._keys, list(keys))

    def tokenize(self, examples: Sequence[Example], vocabulary: Vocabulary) -> list[Tokenized]:
        return [
            Tokenized([self._rows[name]], vocabulary.encode(texts), []) for name, texts in examples
        ]

    def collate(self, rows: Sequence[ArrayLike]) -> Source:
        return Regions.pad([self._store[self._keys[np.asarray(row).item()]] for row in rows])


def extract(extractor: Extractor, paths: Sequence[Path]) -> tuple[FeatureStore, Found]:
    store = FeatureStore(extractor.digest)
    return store, _add_files(store, paths, extractor, "Extracting features")


def import_regions(
    places: Sequence[Path], pictures: Sequence[Picture]
) -> tuple[FeatureStore, Found]:
    """`places` are TSV files and folders of arrays. They name an image by its id or its file."""
    store = FeatureStore([str(p.absolute()) if p.is_dir() else file_stamp(p) for p in places])
    with store.open():
        for path in places:
            # A marker after the last row spares later runs the pass over the file.
            if not path.is_dir() and (marker := f"all of {file_stamp(path)}") not in store:
                rows = read_tsv(path, wanted=lambda image: image not in store)
                store.add(tqdm(rows, f"Reading {path.name}", unit=" images"))
                store.add([(marker, np.zeros((0, 0), np.float16))])
    arrays = {
        path.stem: path
        for folder in places
        if folder.is_dir()
        for path in sorted(folder.rglob("*.np[yz]"))
    }
    labels = [
        next((label for label in _labels(picture) if label in store or label in arrays), None)
        for picture in pictures
    ]
    paths = [arrays[label] for label in labels if label in arrays]
    read = iter(_add_files(store, paths, lambda files: map(read_array, files), "Reading regions"))
    return store, [
        next(read) if label in arrays else label or InputError(f"{picture.name} has no regions")
        for picture, label in zip(pictures, labels, strict=True)
    ]


def _labels(picture: Picture) -> list[str]:
    file = PurePosixPath(picture.name)
    return [file.name, file.stem, str(picture.id)]


def _add_files(
    store: FeatureStore,
    paths: Sequence[Path],
    read: Callable[[Sequence[Path]], Iterable[Features | InputError]],
    activity: str,
) -> Found:
    """Read those files that the store lacks. One that failed is tried again on the next run."""
    found: dict[Path, str | InputError] = {
        path: file_stamp(path) if path.is_file() else InputError(f"{path} is missing")
        for path in paths
    }

    def readable(new: list[Path]) -> Iterator[tuple[str, Features]]:
        progress = tqdm(read(new), activity, len(new), unit=" images", disable=not new)
        for features, path in zip(progress, new, strict=True):
            if isinstance(features, InputError):
                found[path] = features
            else:
                yield str(found[path]), features

    with store.open():
        new = [path for path, key in found.items() if isinstance(key, str) and key not in store]
        store.add(readable(new))
    return [found[path] for path in paths]
