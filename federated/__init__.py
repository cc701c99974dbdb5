"""MCUL federated on Flower: the two apps, and in `flower` the one adapter to its internals."""

import os

# Flower reads these as it is imported, and both features are on unless they say otherwise.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
