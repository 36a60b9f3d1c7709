"""One index spread over the GPUs of a Ray cluster. It needs `warpwalk[ray]`."""

from ._errors import MissingShardError, WriteInDoubtError
from ._sharded import ShardedIndex
from ._source import Source

__all__ = ["MissingShardError", "ShardedIndex", "Source", "WriteInDoubtError"]
