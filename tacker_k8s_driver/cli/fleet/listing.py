"""The steps of a survey, as a table and as JSON."""

from collections.abc import Iterator

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.cli.fleet.survey import Survey
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package.request import ADOPT, flag

_LEFT = "has left the file"


def as_json(wave: int, step: Step) -> Json:
    return {
        "wave": wave,
        "site": step.marks.site,
        "cnf": step.marks.cnf,
        "name": step.name,
        "action": step.action,
        "changed": list(step.changes),
    }


def due(survey: Survey) -> list[tuple[int, Step]]:
    return [pair for pair in survey.steps if pair[1].action is not Action.NONE]


def lines(survey: Survey, *, prunes: bool) -> Iterator[str]:
    rows = [("WAVE", "SITE", "CNF", "ACTION", "DETAIL")]
    for wave, step in due(survey):
        action, detail = str(step.action), ", ".join(step.changes)
        if step.action is Action.PRUNE and prunes:
            is_adopted = step.instance and flag(step.instance.shown_params.get(ADOPT))
            detail = f"{_LEFT}; what it adopted goes too" if is_adopted else _LEFT
        elif step.action is Action.PRUNE:
            action, detail = Action.NONE, f"{_LEFT}; --prune deletes it"
        rows.append((str(wave), step.marks.site, step.marks.cnf, action, detail))
    for cells in output.aligned(rows) if len(rows) > 1 else ():
        yield "   ".join(cells).rstrip()
