"""Reads YAML as people type it into a validated document, and names the line of each mistake.

YAML's own guesses (`no` is false, `01` is one, `1e-3` is text) are never made. Every value starts as text, and becomes
a number or a flag only where the schema asks for one.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wardround.errors import StudyError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20

Place = tuple[str | int, ...]
D = TypeVar("D", bound=BaseModel)


def read_document(kind: type[D], file: Path | None, overrides: Sequence[str] = ()) -> D:
    """Each override is `a.b=value`, with the value in YAML. With no file, they are the whole document."""
    if file is None:
        return parse_document(kind, b"{}", "--set", overrides)
    with file.open("rb") as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise StudyError(f"{file.name} is over the limit of {MAX_BYTES // 10**6} MB")
    return parse_document(kind, text, file.name, overrides)


def parse_document(kind: type[D], text: bytes, name: str, overrides: Sequence[str] = ()) -> D:
    draft = _Draft(name)
    draft.data = draft.parse(text, ())
    if not isinstance(draft.data, dict):
        raise StudyError(f"{name} should hold lines of 'key: value', but it is empty or holds something else")
    for override in overrides:
        draft.override(override)
    while True:
        try:
            return kind.model_validate(draft.data)
        except ValidationError as failure:
            errors = {draft.place(error): error for error in reversed(failure.errors())}
            if not sum(draft.mend(draft.place(error), error) for error in failure.errors()):
                raise StudyError(draft.explain(kind, errors)) from None


def overridden(document: D, name: str, overrides: Sequence[str] | None) -> D:
    return parse_document(type(document), document.model_dump_json().encode(), name, overrides or ())


class _Draft:
    """Plain dicts, lists and text, and where each was typed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.data: Any = None
        self.sources: dict[Place, str] = {(): name}
        self.values = 0

    def parse(self, text: bytes | str, place: Place, option: str | None = None) -> Any:
        try:
            nodes = [node for node in yaml.compose_all(text, yaml.BaseLoader) if node.value != ""]
        except yaml.MarkedYAMLError as error:
            marks = sorted({mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark})
            where = option or f"{self.name}, line {' to '.join(map(str, marks))}"
            hint = "indent with spaces, not tabs" if "\\t" in str(error.problem) else "check the indents and quotes"
            if isinstance(text, bytes) and "\N{NO-BREAK SPACE}".encode() in text:
                hint = "it has a no-break space, as text copied from a page can; retype it"
            raise StudyError(f"{where}: this is not valid YAML ({error.problem}); {hint}") from None
        except yaml.YAMLError:
            raise StudyError(f"{option or self.name} is not UTF-8 text; save it as plain text in UTF-8") from None
        except RecursionError:
            raise StudyError(f"{option or self.name} is nested too deeply") from None
        if len(nodes) > 1:
            raise StudyError(f"{self.name}, line {nodes[1].start_mark.line + 1}: a second document starts here")
        return self._plain(nodes[0], place, option) if nodes else None

    def _plain(self, node: yaml.Node, place: Place, option: str | None) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise StudyError(f"{self.name} expands to over {MAX_VALUES} values or {MAX_DEPTH} levels")
        self.sources.setdefault(place, option or f"{self.name}, line {node.start_mark.line + 1}")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null", "Null", "NULL") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index), option) for index, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            source = option or f"{self.name}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise StudyError(f"{source}: a key must be a plain name")
            if key.value in mapping:
                raise StudyError(f"{source}: {key.value!r} is given twice; keep one")
            self.sources[*place, key.value] = source
            mapping[key.value] = self._plain(value, (*place, key.value), option)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise StudyError(f"{self.sources[*place, '<<']}: '<<' takes lines of 'key: value'")
            mapping = defaults | mapping
        return mapping

    def override(self, override: str) -> None:
        option = f"--set {override}"
        keys, equals, text = override.partition("=")
        if not equals or not keys.strip():
            raise StudyError(f"{option}: write KEY=VALUE, such as training.rounds=5")
        place: Place = ()
        parent = self.data
        for left, name in reversed(list(enumerate(reversed(keys.strip().split("."))))):
            key: Any = int(name) if isinstance(parent, list) and name.isdecimal() else name
            if not isinstance(parent, dict) and not (isinstance(key, int) and key < len(parent)):
                raise StudyError(f"{option}: {_dotted(place)} has no part named {name!r}")
            place = (*place, key)
            self.sources.setdefault(place, option)
            if not left:
                self.sources = {at: source for at, source in self.sources.items() if at[: len(place)] != place}
                parent[key] = self.parse(text, place, option)
            elif isinstance(parent, dict) and not isinstance(parent.get(key), dict | list):
                parent[key] = {}
            parent = parent[key]

    def place(self, error: ErrorDetails) -> Place:
        """Where an error is in the data. Pydantic's own path also names the branches of unions."""
        found: list[str | int] = []
        value = self.data
        for part in error["loc"]:
            if part in (value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
                found.append(part)
                value = value[part]
        return (*found, error["loc"][-1]) if error["type"] == "missing" else tuple(found)

    def mend(self, place: Place, error: ErrorDetails) -> bool:
        """Gives a value the one other reading that the schema asks for, if it has one."""
        if not place or error["type"] in ("missing", "extra_forbidden"):
            return False
        parent = self.data
        for part in place[:-1]:
            parent = parent[part]
        key, value = place[-1], error["input"]
        if (isinstance(parent, dict) and key not in parent) or parent[key] is not value:
            return False
        in_union = error["loc"][-1] != key
        if value is None and isinstance(parent, dict):
            del parent[key]  # A heading with nothing under it.
        elif not isinstance(value, str):
            return False
        elif error["type"] in ("literal_error", "int_parsing") and re.fullmatch(r"\d{1,9}(\.?\d*[eE]\+?\d)?", value):
            number = float(value)
            parent[key] = int(number) if number.is_integer() else number
        elif error["type"] in ("tuple_type", "list_type") and not in_union and "," not in value:
            parent[key] = [value]
        else:
            return False
        return True

    def explain(self, kind: type[BaseModel], errors: dict[Place, ErrorDetails]) -> str:
        lines: dict[Place, str] = {}
        meant = set()
        for place, error in reversed(errors.items()):
            if error["type"] == "extra_forbidden":
                names = _keys(kind, place[:-1])
                nearest = difflib.get_close_matches(str(place[-1]).casefold(), names, 1)
                meant |= {(*place[:-1], name) for name in nearest}
                advice = f"did you mean {nearest[0]!r}?" if nearest else f"the keys here are {', '.join(names)}"
                if above := [name for name in names if place[-1] in _keys(kind, (*place[:-1], name))]:
                    advice = f"did you mean to indent it under {above[0]!r}?"
                problem = f"unknown key {_dotted(place)!r}; {advice}"
            elif error["type"] == "missing":
                problem = f"{_dotted(place)} is missing"
            elif error["type"] == "union_tag_not_found":
                problem = f"{_dotted(place)} needs the key {error['ctx']['discriminator']}"
            elif error["type"] == "too_short" and any(at[:-1] == place for at in errors):
                continue  # It is short only because its items were refused.
            elif any(at[: len(place)] == place != at for at in errors):
                continue  # Another branch of a union came closer.
            else:
                given = f", not {error['input'][:60]!r}" if isinstance(error["input"], str) else ""
                problem = f"{_dotted(place)}: {_plainly(error)}{given}".removeprefix(": ")
            source = next(self.sources[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.sources)
            lines[place] = f"{source}: {problem}"
        shown = [line for at, line in lines.items() if at not in meant or errors[at]["type"] != "missing"]
        return "\n".join(shown[:10])


def _plainly(error: ErrorDetails) -> str:
    match error["type"]:
        case _ if error["input"] is None:
            return "is empty; if it is the word null, put it in quotes"
        case "union_tag_invalid":
            return f"{error['ctx']['discriminator']} should be one of {error['ctx']['expected_tags']}"
        case "tuple_type" | "list_type":
            return "should be a list, such as [a, b]"
        case "model_type" | "dict_type" | "model_attributes_type":
            return "should be lines of 'key: value', indented under it"
        case "float_parsing":
            return "should be a number, such as 0.001 or 1e-3"
        case "int_parsing":
            return "should be a whole number"
        case _:
            return error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _dotted(place: Place) -> str:
    return ".".join(map(str, place))


def _keys(kind: type[BaseModel], place: Place) -> list[str]:
    """The keys that are valid at `place`."""
    models = [kind]
    for part in place:
        fields = [model.model_fields[str(part)] for model in models if part in model.model_fields]
        models = [model for field in fields for model in _models(field.annotation)] or models
    return list(dict.fromkeys(name for model in models for name in model.model_fields))


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
