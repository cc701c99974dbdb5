"""Stubs generated from proto/inpp/v1 by `make stubs`."""
