"""Training jobs: the queue, the runner and the worker process."""
