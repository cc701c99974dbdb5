"""The risk report: its sentences, figures and page."""
