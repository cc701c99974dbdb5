"""Every figure in docs/benchmarks. Run one with `python -m benchmarks.GROUP.NAME`."""
