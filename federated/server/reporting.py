"""What a finished run puts on its model's card."""

from inpp.federated.mcul.temperature import TemperatureSearch
from inpp.federated.server.checkpoint import RunState
from inpp.models.bundle.card import Curve, FitReport, ViewReport
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble, Setting


def bare_fit(model: Ensemble, setting: Setting) -> FitReport:
    """The server holds no rows, so the fit has no accuracy. The owners' scores give that."""
    (member,) = model.members
    view = ViewReport(
        name=member.view.name,
        beta=member.view.beta,
        learner=member.predictor.kind,
        setting=setting,
        accuracy=None,
        chosen=True,
    )
    return FitReport(device="cpu", views=(view,), curves=())


def report_run(
    model: Ensemble, settings: Federation, state: RunState
) -> tuple[FitReport, FederationReport]:
    fit = bare_fit(model, settings.model_dump(include={"rounds", "local_epochs", "momentum"}))
    # Without one of the clients, a round's loss lacks that client's share.
    losses = {
        number: each.loss
        for number, each in enumerate(state.rounds, 1)
        if each.clients == state.cohort and each.loss is not None
    }
    curve = Curve(
        name="all clients",
        x_label="round",
        y_label="training loss",
        x=tuple(losses),
        y=tuple(losses.values()),
    )
    calibration = TemperatureSearch(state.rounds, settings.rounds, sum(state.counts))
    report = FederationReport(
        clients=tuple(sorted({name for each in state.rounds for name in each.clients})),
        secure=settings.secure,
        started_from=settings.start_from,
        counts=state.counts,
        rounds=state.rounds,
        inverse_temperature=calibration.inverse_temperature,
    )
    return fit.model_copy(update={"curves": (curve,) if losses else ()}), report
