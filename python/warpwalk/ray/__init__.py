"""One index spread over the GPUs of a Ray cluster. It needs `warpwalk[ray]`."""

from ._sharded import ShardedIndex
from ._source import Source
from ._waiting import MissingShardError

__all__ = ["MissingShardError", "ShardedIndex", "Source"]
