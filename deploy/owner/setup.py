"""Build the project two folders up, without the dependencies that pyproject.toml here lists."""

import re
import tomllib
from pathlib import Path

from setuptools import find_packages, setup

ROOT = "../.."
WHOLE = tomllib.loads(Path(ROOT, "pyproject.toml").read_text())
PROJECT = WHOLE["project"]
LEFT_OUT = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["inpp"]["leave-out"]

setup(
    name=PROJECT["name"],
    version=f"{PROJECT['version']}+owner",
    description=PROJECT["description"],
    python_requires=PROJECT["requires-python"],
    install_requires=[
        each for each in PROJECT["dependencies"] if re.split(r"[^\w-]", each)[0] not in LEFT_OUT
    ],
    entry_points={"console_scripts": [" = ".join(each) for each in PROJECT["scripts"].items()]},
    packages=[f"inpp.{name}" for name in find_packages(ROOT, exclude=["benchmarks*", "tests*"])],
    package_dir={"inpp": ROOT},
    package_data={"": WHOLE["tool"]["setuptools"]["package-data"]["*"]},
)
