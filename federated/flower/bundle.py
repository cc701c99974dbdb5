"""The app bundle (FAB) of a run. It holds no code, and only says which app is meant."""

import io
import zipfile

# A node knows the app by the hash of these bytes, so they are the same in every version of inpp.
_MANIFEST = """\
[project]
name = "inpp"
version = "1.0.0"
description = "MCUL, federated. Each party runs its own installed copy."
license = "unspecified"

[tool.flwr.app]
publisher = "inpp"

[tool.flwr.app.components]
serverapp = "inpp.federated.server_app:server_app"
clientapp = "inpp.federated.client_app:client_app"
"""


def app_bundle() -> bytes:
    """Build the bundle, with no times or compression, so that it is the same on every machine."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("pyproject.toml"), _MANIFEST)
    return out.getvalue()
