"""Mv-IIIE: search, fusion and fine-tuning over views of boxes."""
