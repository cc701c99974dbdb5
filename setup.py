"""Install every package of this folder under the namespace `inpp`."""

from setuptools import find_packages, setup

PACKAGES = find_packages(exclude=["benchmarks*", "tests*"])

setup(packages=[f"inpp.{name}" for name in PACKAGES], package_dir={"inpp": "."})
