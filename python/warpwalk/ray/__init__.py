"""One index spread over the GPUs of a Ray cluster. It needs `warpwalk[ray]`."""

from ._gather import MissingShardError
from ._sharded import ShardedIndex
from ._source import Source

__all__ = ["MissingShardError", "ShardedIndex", "Source"]
