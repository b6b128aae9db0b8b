"""Source paths as reports show them: from their package or project down.

An absolute path tells its maker's name and folders to whoever gets the report.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar

from irdump.model.records import Graph, Module, Operand, Operation
from irdump.model.scopes import Scope, shared_scope

R = TypeVar("R", Module, Graph, Operand, Operation)

_ROOT = r"(?:(?:file://)?/(?!/)|[A-Za-z]:[/\\]++|\\\\++)"
_WORD = r"""[^\s"'`<>|/\\]++"""
_FOLDERS = rf"(?:{_WORD}(?: {_WORD}){{0,4}}[/\\]++)"
_NAME = r"""[^\s"'`<>|/\\,;:()\[\]{}]"""
_KNOWN_ENDING = (
    "py|pyi|pyx|ipynb|c|cc|cpp|cu|h|mlir|hlo|onnx|tflite|pb|pt|pt2|pth|bin|xml|json|yaml"
)
# ONNX names its nodes like paths, `/encoder/layer.0/MatMul`, so a slash alone does not make one.
_PATH = re.compile(
    rf"(?<![\w./\\)\]])(?:{_ROOT}{_FOLDERS}{{0,64}}{_NAME}{{1,255}}\.(?:{_KNOWN_ENDING})(?![\w.]*\w)"
    rf"|(?:/(?:home|Users|root)/|[A-Za-z]:\\++){_FOLDERS}{{0,64}}{_NAME}*+)"
)
_PACKAGES = re.compile(r".*/(?:site-packages|dist-packages|lib/python3[.0-9]*)/")
# The folders of projects lie under a home, or else two levels down, as in `/data/name`.
_ABOVE_PROJECTS = re.compile(r"(?:.*?/(?:home|Users)/[^/]+/|/root/|[^/]*/(?:[^/]+/)?)")
_is_absolute = re.compile(_ROOT).match


class ShortPaths:
    """Shortens the paths of one module. Its source files tell where their projects begin."""

    def __init__(self, module: Module) -> None:
        self._graphs = module.graphs
        self.text: Callable[[str], str] = cache(self._text)
        """Returns the text with each absolute path in it shortened."""
        self._texts = cache(lambda texts: list(map(self.text, texts)))
        self._frames = cache(lambda frames: tuple(map(self.frame, frames)))

    @cached_property
    def _projects(self) -> dict[str, str]:
        operations = [operation for graph in self._graphs for operation in graph.operations]
        frames = {operation.location or "" for operation in operations}
        frames.update(*{operation.stack for operation in operations})
        return _projects(map(_slashed, filter(_is_absolute, frames)))

    def location(self, location: str | None) -> str | None:
        return location and self.frame(location)

    def frame(self, frame: str) -> str:
        """Return `net.py:9` for `/home/name/project/net.py:9`, and a relative one as it is."""
        if not _is_absolute(frame):
            return frame
        path = _slashed(frame)
        if package := _PACKAGES.match(path):
            return path[package.end() :]
        project = self._projects.get(_place(path))
        if project and path.startswith(project):
            return path.removeprefix(project)
        is_home = _ABOVE_PROJECTS.fullmatch(f"{path.rstrip('/')}/") and "." not in path
        return "~" if is_home else path.rstrip("/").rpartition("/")[2]

    def _text(self, text: str) -> str:
        has_slash = "/" in text or "\\" in text
        return _PATH.sub(lambda path: self.frame(path[0]), text) if has_slash else text

    def module(self, module: Module) -> Module:
        """Return the module with short paths in its locations, attributes and notes."""
        graphs = [
            replace(
                self._record(graph),
                operands=list(map(self._record, graph.operands)),
                operations=list(map(self._record, graph.operations)),
            )
            for graph in module.graphs
        ]
        return replace(self._record(module), graphs=graphs)

    def _record(self, record: R) -> R:
        fields: dict[str, Any] = {}
        for name in ("attrs", "notes", "external", "faults"):
            if (old := getattr(record, name, None)) and (new := self._value(old)) is not old:
                fields[name] = new
        if isinstance(record, Operation) and (record.location or record.stack):
            fields["location"] = self.location(record.location)
            fields["stack"] = self._frames(record.stack)
        return replace(record, **fields) if fields else record

    def _value(self, value: Any) -> Any:
        """Return the same object if there is no path in it."""
        if type(value) is str:
            return value if (text := self.text(value)) == value else text
        if type(value) not in (list, dict):
            return value
        if type(value) is list and set(map(type, value)) == {str}:  # A stack, which many share.
            return value if (texts := self._texts(tuple(value))) == value else texts
        old = list(value.values()) if type(value) is dict else value
        new = list(map(self._value, old))
        if all(one is other for one, other in zip(old, new, strict=True)):
            return value
        return dict(zip(value, new, strict=True)) if type(value) is dict else new


def _slashed(path: str) -> str:
    return re.sub(r"[/\\]+", "/", path.removeprefix("file://"))


def _place(path: str) -> str:
    """Return the outermost folder of the path that may be a project, or else its own folder."""
    above = _ABOVE_PROJECTS.match(path)
    return path[: path.find("/", above.end()) + 1 or above.end()] if above else ""


def _projects(paths: Iterable[str]) -> dict[str, str]:
    """Return, for each `_place`, the deepest folder that holds all of the user's files there."""
    by_place: dict[str, list[Scope]] = {}
    for path in paths:
        if not _PACKAGES.match(path):
            by_place.setdefault(_place(path), []).append(tuple(path.split("/")[:-1]))
    return {place: f"{'/'.join(shared_scope(folders))}/" for place, folders in by_place.items()}
