"""SPSS, Stata and SAS files, with their value labels. A declared missing value is a gap."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.formats.arrow import from_arrow
from inpp.tables.reading.formats.stored import spell
from inpp.tables.reading.table import RawTable
from inpp.tables.units import unit_in

# How each kind of file starts, by the name of its reader.
_STARTS = {
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb".{40}(ASCII )?SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def kind_of(start: bytes) -> str | None:
    return next((kind for kind, mark in _STARTS.items() if re.match(mark, start, re.DOTALL)), None)


def read_statistics(path: Path, kind: str, encoding: str | None) -> RawTable:
    import pyreadstat  # it loads pandas

    read = getattr(pyreadstat, f"read_{kind}")
    options: dict[str, object] = {"encoding": encoding} if encoding and kind != "por" else {}
    # SAS keeps its labels in a file of their own.
    beside = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    catalogues = [each for each in beside if each.is_file()]
    try:
        _, about = read(str(path), metadataonly=True, output_format="dict", **options)
        limits.check_size(str(path), lines=about.number_rows or 0, columns=about.number_columns)
        columns, about = read(str(path), output_format="dict", **options)
        labels = about.variable_value_labels
        if kind == "sas7bdat" and catalogues:
            sets = pyreadstat.read_sas7bcat(str(catalogues[0]), encoding, "dict")[1].value_labels
            labels = {name: sets.get(its, {}) for name, its in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
        raise InputError(
            f"{path} is a damaged or cut-off SPSS, Stata or SAS file. Copy it again, or if it has "
            "an unusual encoding, name that with --encoding."
        ) from None

    names, types = list(columns), about.readstat_variable_types
    arrays = [
        pa.array(cells, pa.float32() if types[name] == "float" else None, from_pandas=True)
        for name, cells in columns.items()
    ]
    described = about.column_names_to_labels
    return replace(
        from_arrow(pa.table(arrays, names), str(path)),
        value_labels={
            at: {
                spell(code).strip(): label.strip() for code, label in pairs.items() if label.strip()
            }
            for at, name in enumerate(names)
            if (pairs := labels.get(name))
        },
        units={at: u for at, name in enumerate(names) if (u := unit_in(described.get(name) or ""))},
        ordinal=frozenset(
            at for at, name in enumerate(names) if about.variable_measure.get(name) == "ordinal"
        ),
    )
