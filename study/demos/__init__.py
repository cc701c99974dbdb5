"""The studies that `inpp demo` runs."""
