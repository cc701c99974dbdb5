"""Asking owners to describe their people, and to score models that never saw them."""
