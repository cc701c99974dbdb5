"""Plausible records for privacy boxes, by multiple imputation."""

from inpp.models.imputation.records import Imputed, impute

__all__ = ["Imputed", "impute"]
