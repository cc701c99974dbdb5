"""A made-up REDCap project's data dictionary."""

import csv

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
