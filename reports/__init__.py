"""Self-contained HTML pages: the risk report and the model card."""
