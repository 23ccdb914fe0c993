"""NetworKit: PageRank on a random graph in which a few nodes have most of the edges."""

import networkit
import numpy as np

from . import Result, Step, random_array

EDGES_PER_NODE = 8


def ranking(nodes: int) -> Step:
    graph = networkit.Graph(nodes, directed=True)
    for source, target in (nodes * random_array(EDGES_PER_NODE * nodes, 2) ** 3).astype(int).tolist():
        graph.addEdge(source, target)

    def step() -> Result:
        return np.array(networkit.centrality.PageRank(graph, tol=1e-12).run().scores())

    return step


def small() -> Step:
    return ranking(nodes=1000)


def large() -> Step:
    return ranking(nodes=50_000)
