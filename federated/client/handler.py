"""A ClientApp with one handler, so that in a secure run nothing can leave unmasked."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable

from inpp.federated.client.guard import Guard
from inpp.federated.flower.secure_client import masking_mod
from inpp.federated.messages import read_task, vector_content
from inpp.federated.plan import Refused, RunPlan, SumTask
from inpp.privacy.policy import Refusal
from inpp.storage.arrays import Arrays
from inpp.storage.errors import describe

log = logging.getLogger(__name__)


def summing_app(
    plan: RunPlan, folder: Path, answer: Callable[[SumTask, Arrays], np.ndarray]
) -> ClientApp:
    """Make the app of a private run or a regression.

    `answer` gives the client's part of a sum that its `Guard`, in `folder`, has admitted.
    """
    return guarded_app(plan, folder, lambda task, arrays, context: answer(task, arrays))


def guarded_app(
    plan: RunPlan, folder: Path, answer: Callable[[SumTask, Arrays, Context], np.ndarray]
) -> ClientApp:
    guard = Guard(plan, folder)
    app = ClientApp(mods=[_hide_errors, *([masking_mod(guard)] if plan.secure else [])])

    @app.train()
    def contribute(message: Message, context: Context) -> Message:
        task, arrays = read_task(message)
        guard.admit(task)
        return Message(vector_content(answer(task, arrays, context)), reply_to=message)

    return app


def _hide_errors(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
    """Reply with a safe reason. Flower would send an exception's text, which may quote data."""
    try:
        return call_next(message, context)
    except (Refused, Refusal) as refusal:
        log.warning("Refused a request of the federated run. %s", refusal)
        reason = str(refusal)
    except Exception as error:
        log.error("A request of the federated run failed: %s", describe(error))
        reason = "It has a local problem. The owner's log gives the cause."
    return Message(Error(0, reason), reply_to=message)
