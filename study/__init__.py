"""inpp from Python. Options are the commands' flags, as keywords, and the commands call these.

Each name of `__init__.pyi` loads on first use, so nobody waits for libraries that they do not need.
"""

import os

import lazy_loader

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we explain failed calls ourselves

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
