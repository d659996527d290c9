"""YAML, JSON and XML as nested text, in the dialects that OpenCV's FileStorage writes too."""

import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError

_MAX_SIDE = 16  # Of a matrix. YAML's aliases could otherwise make a small file hold a vast one.


def parse_document(text: str) -> dict[str, Any]:
    """The top mapping, or an empty one. Every value in it is text, a list or a mapping: no tag makes an object."""
    import yaml

    try:
        if text.lstrip().startswith("<"):
            document = _from_xml(ElementTree.fromstring(text.strip()))
        else:
            # OpenCV writes `%YAML:1.0`, and takes tabs and `key:value`. None of them is YAML.
            text = re.sub(r"(?m)^%YAML.*", "", text.expandtabs())
            text = re.sub(r"(?m)^( *[A-Za-z][\w.]*):(?=\S)", r"\1: ", text)
            document = next(yaml.load_all(text, yaml.BaseLoader), None)
    except (yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
        raise BeamsimError(f"the file is not valid YAML or XML ({cause[:100]}). Correct the file.") from error
    return document if isinstance(document, dict) else {}


def numbers_in(value: Any) -> NDArray[np.float64]:
    """The numbers of text, a list, a list of rows or a matrix with `data`. Empty if it holds anything else."""
    if isinstance(value, dict):
        value = next((data for key, data in value.items() if key.lower() == "data"), None)
    if isinstance(value, list) and len(value) <= _MAX_SIDE:
        rows = [row if isinstance(row, list) and len(row) <= _MAX_SIDE else [row] for row in value]
        value = " ".join(cell if isinstance(cell, str) else "?" for row in rows for cell in row)
    try:
        numbers = np.array(re.sub(r"[][,;]", " ", value).split(), np.float64)
    except (ValueError, TypeError):
        return np.empty(0)
    return numbers if (abs(numbers) < 1e12).all() else np.empty(0)


def _from_xml(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _from_xml(child) for child in element}
    return (element.text or "").strip().strip('"')
