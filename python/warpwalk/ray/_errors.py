"""The failures that only a cluster has."""

from .._errors import Advice, Error


class MissingShardError(Error):
    """A shard's workers did not answer in time. Its cause is the last failure, if there was one."""

    advice = Advice.RETRY


class WriteInDoubtError(Error):
    """The caller cannot know whether a write is made, or will be. It is whole or not at all.

    `upsert`, `remove` and `replace` may be called again. Repeat an `add` as an `upsert`.
    """

    advice = Advice.RETRY
