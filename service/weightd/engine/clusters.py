"""Finding each cluster's typical rows among the stored ones."""

from collections.abc import Iterable

import numpy as np

from weightd.core.identity import fingerprints
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.row_objects import objects_of
from weightd.schema import Json


def with_typical_rows(network: Network, clusters: list[Json], rows: Iterable[Stored]) -> list[Json]:
    """The described `clusters`, each with those of its typical rows that are still stored."""
    typical = [network.typical_keys(cluster["cluster"]).tolist() for cluster in clusters]
    wanted, found = {key for keys in typical for key in keys}, dict[int, Json]()
    for part in rows if wanted else ():
        keys, firsts = np.unique(fingerprints(part.data), return_index=True)
        places = np.sort(firsts[np.isin(keys, np.array(list(wanted), np.uint64))])
        for own in among([part], part.row_numbers[places]):
            found |= zip(fingerprints(own.data).tolist(), objects_of(own), strict=True)
        if not (wanted := wanted - found.keys()):
            break
    return [
        cluster | {"examples": [found[key] for key in keys if key in found]}
        for cluster, keys in zip(clusters, typical, strict=True)
    ]
