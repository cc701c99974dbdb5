"""Names for records that an owner and its labellers can compute, and nobody else."""

import hmac
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from inpp.storage.toml_files import TomlFile
from inpp.storage.values import canonical_json
from inpp.tables.release import PSEUDONYM_BYTES


class LabellingKey(TomlFile):
    """One owner's secret for one study, which is named by its authority's fingerprint.

    The owner hands the file to its labellers. It never goes to the computation party.
    """

    WHAT = "labelling key"

    study: str
    owner: str
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", repr=False)]

    def pseudonyms(self, ids: Sequence[str] | np.ndarray) -> np.ndarray:
        """HMAC-SHA-256 of study, owner and id, cut short: uint8 of shape (ids, PSEUDONYM_BYTES)."""
        key, context = bytes.fromhex(self.key), canonical_json([self.study, self.owner])
        digests = (hmac.digest(key, context + text.encode(), "sha256") for text in ids)
        joined = b"".join(digest[:PSEUDONYM_BYTES] for digest in digests)
        return np.frombuffer(joined, np.uint8).reshape(-1, PSEUDONYM_BYTES)
