"""Joining several owners' draft schemas, without their data."""

from inpp.tables.merge.drafts import Merged, merge_drafts, merge_schemas

__all__ = ["Merged", "merge_drafts", "merge_schemas"]
