"""Quoting, so that users' text stays text in the SQL that runs on the ledger."""


def text(value: str) -> str:
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
