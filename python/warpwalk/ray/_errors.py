"""The failures that only a cluster has."""

from .._errors import Advice, Error


class MissingShardError(Error):
    """A shard's workers did not answer in time. Its cause is the last failure, if there was one."""

    advice = Advice.RETRY


class WriteInDoubtError(Error):
    """A write was made whole or not at all, and the caller cannot know which.

    `upsert`, `remove` and `replace` may be called again. Repeat an `add` as an `upsert`.
    """

    advice = Advice.RETRY
