"""A made-up REDCap project: its data dictionary, and its exports."""

import csv

import numpy as np
import pandas as pd

HEADERS = (
    *("Variable / Field Name", "Form Name", "Field Type", "Field Label"),
    "Choices, Calculations, OR Slider Labels",
    "Text Validation Type OR Show Slider Number",
    *("Text Validation Min", "Text Validation Max", "Identifier?", "Field Note"),
)
API_HEADERS = (
    *("field_name", "form_name", "field_type", "field_label", "select_choices_or_calculations"),
    "text_validation_type_or_show_slider_number",
    *("text_validation_min", "text_validation_max", "identifier", "field_note"),
)
FIELDS = [
    ("record_id", "intake", "text", "Record ID"),
    ("surname", "intake", "text", "Surname", "", "", "", "", "y"),
    ("mrn", "intake", "text", "Hospital number", "", "integer", "1", "999999", "y"),
    ("seen", "intake", "text", "Date seen", "", "date_ymd", "2020-01-01", "today"),
    ("welcome", "intake", "descriptive", "Ask gently"),
    ("age", "intake", "text", "Age (years)", "", "integer", "18", "110"),
    ("sex", "intake", "radio", "<b>Sex</b>", "1, Male | 2, Female"),
    ("weight", "intake", "text", "Weight (kg)", "", "number_1dp", "30", "200"),
    ("smoker", "intake", "yesno", "Does the patient smoke?"),
    ("drugs", "intake", "checkbox", "Drugs", "1, Aspirin | -2, Statin, any"),
    ("pain", "visit", "slider", "Pain", "None | | Worst"),
    ("creatinine", "visit", "text", "Creatinine", "", "number", "0.1", "15", "", "mg/dL"),
    ("falls", "visit", "dropdown", "Falls", "1, 0 | 2, 1 | 3, 2 or more"),
    ("weight_2", "visit", "text", "Weight (kg)", "", "number", "30", "200"),
    ("remarks", "visit", "notes", "Remarks"),
    ("died", "outcome", "yesno", "Died within a year?"),
]


def dictionary(folder, fields=FIELDS, headers=HEADERS):
    with (folder / "dictionary.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([*field, *[""] * (len(headers) - len(field))] for field in fields)
        csv.writer(file).writerows([headers, *rows])
    return folder / "dictionary.csv"


LABELS = {
    "record_id": "Record ID",
    "redcap_event_name": "Event Name",
    "redcap_repeat_instrument": "Repeat Instrument",
    "redcap_repeat_instance": "Repeat Instance",
    "age": "Age (years)",
    "sex": "Sex",
    "weight": "Weight (kg)",
    "smoker": "Does the patient smoke?",
    "drugs___1": "Drugs (choice=Aspirin)",
    "drugs____2": "Drugs (choice=Statin, any)",
    "intake_complete": "Complete?",
    "pain": "Pain",
    "creatinine": "Creatinine",
    "falls": "Falls",
    "weight_2": "Weight (kg)",
    "visit_complete": "Complete?",
    "died": "Died within a year?",
}
YES_NO, TICKED = {0: "No", 1: "Yes"}, {0: "Unchecked", 1: "Checked"}
CHOICES = {"sex": {1: "Male", 2: "Female"}, "smoker": YES_NO, "died": YES_NO}
CHOICES |= {"falls": {1: "0", 2: "1", 3: "2 or more"}, "drugs___1": TICKED, "drugs____2": TICKED}
INTAKE, VISIT = [*LABELS][4:11], [*LABELS][11:16]


def patients(rows, seed=0):
    """A raw export with one row for each."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.choice([*codes], rows) for name, codes in CHOICES.items()})
    weights = rng.normal(82, 15, (2, rows)).clip(40, 150).round(1)
    frame = frame.assign(
        record_id=np.arange(1, rows + 1),
        age=rng.integers(20, 95, rows),
        weight=weights[0],
        weight_2=weights[1],
        pain=rng.integers(0, 101, rows),
        creatinine=rng.lognormal(0, 0.3, rows).round(2),
        intake_complete=2,
        visit_complete=2,
    )
    return frame[[name for name in LABELS if name in frame]]


def by_event(frame, *visits):
    """The same as an export with events: an intake, then each of `visits`, then the outcome."""
    parts = [("intake", frame[["record_id", *INTAKE]])]
    parts += [("visit", visit[["record_id", *VISIT]]) for visit in visits or [frame]]
    parts += [("outcome", frame[["record_id", "died"]])]
    rows = pd.concat(part.astype(object).assign(redcap_event_name=name) for name, part in parts)
    rows = rows.sort_values("record_id", kind="stable").reset_index(drop=True)
    return rows[[name for name in LABELS if name in rows]]


def with_labels(frame):
    named = {name: frame[name].map(codes) for name, codes in CHOICES.items() if name in frame}
    return frame.assign(**named).rename(columns=LABELS)
