"""faiss: the nearest neighbours of some queries, in an inverted-file index."""

import faiss

from . import Step, random_array

DIMENSIONS, LISTS = 32, 16


def search(vectors: int, queries: int) -> Step:
    base, wanted = random_array(vectors, DIMENSIONS), random_array(queries, DIMENSIONS)
    # Given centres spare the training.
    centres = faiss.IndexFlatL2(DIMENSIONS)
    centres.add(base[:LISTS])
    index = faiss.IndexIVFFlat(centres, DIMENSIONS, LISTS)
    index.add(base)
    index.nprobe = 4
    return lambda: index.search(wanted, 10)[0]


def small() -> Step:
    return search(vectors=2000, queries=8)


def large() -> Step:
    return search(vectors=40_000, queries=500)
