"""Every figure in docs/benchmarks.md. Run one with `python -m benchmarks.GROUP.NAME`."""
