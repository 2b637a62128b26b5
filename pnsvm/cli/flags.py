"""Translate the parameter names in library messages to command-line flags.

A message writes a parameter in backticks, as `ignore`, `header=False` or `case='fold'`. Python callers read it
unchanged, and the commands print --ignore, --no-header and --case fold.
"""

import re

SAME_NAME_PARAMETERS = (
    "C backend balanced case categorical century_start cv date_order decimal delimiter encoding header ignore keep "
    "label multi_class nu positive probability scale scoring sheet task text tfidf threshold time_limit tol weight "
    "cache_size coef0 decreasing degree gamma increasing kernel p parity"
)
FLAG_NAMES = {name: name.replace("_", "-") for name in SAME_NAME_PARAMETERS.split()}
FLAG_NAMES |= {"fit_intercept": "intercept", "n_jobs": "jobs"}
PARAMETER_REFERENCE = re.compile(rf"`(?P<name>{'|'.join(FLAG_NAMES)})(?:=(?P<value>[^`]+))?`")


def format_as_flags(message: str) -> str:
    return PARAMETER_REFERENCE.sub(_format_flag, message)


def _format_flag(reference: re.Match[str]) -> str:
    name, value = FLAG_NAMES[reference["name"]], reference["value"]
    if value in (None, "True"):
        return f"--{name}"
    if value == "False":
        return f"--no-{name}"
    unquoted = value.strip("'\"")
    return f"--{name} {value if ' ' in unquoted else unquoted}"
