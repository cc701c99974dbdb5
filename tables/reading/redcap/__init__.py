"""REDCap's exports of records: their headers, checkboxes, choices and events."""
