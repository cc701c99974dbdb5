"""The computation party: it enrols the others, keeps their releases, and trains."""
