"""What a user's code depends on, found by reading it, so that an import inside a function counts too."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from os.path import expanduser, isdir, isfile
from pathlib import Path

_LINEWISE = ("workbench", "sample_data", "napari_plugin")
_PATH_WRITERS = ("write_text", "write_bytes")
_WRITERS = ("save", "savez", "savetxt", "savefig", "to_csv", "imwrite", "FileHandler", "basicConfig")
"""The usual functions that are given a file to write."""


@dataclass
class Dependencies:
    sources: dict[str, Path] = field(default_factory=dict)
    """The user's own files of code, by module."""
    data: list[Path] = field(default_factory=list)
    """Files that those name in a string and do not write, such as a network's weights."""
    libraries: set[str] = field(default_factory=set)
    """The installed packages that they import."""

    @classmethod
    def of(cls, source: str) -> "Dependencies":
        """Of "file.py" or "package.module", whose own package is the user's even where it is installed."""
        found = cls()
        if source.endswith(".py"):
            found._read("", Path(source).resolve(), "")
        else:
            found._follow(source, source.partition(".")[0])
        return found

    def _follow(self, module: str, own: str) -> None:
        if (top := module.partition(".")[0]) in _LINEWISE:
            return
        for name, spec in _specs(module):
            if top != own and {"site-packages", "dist-packages"} & set(Path(_place(spec)).parts):
                self.libraries.add(top)
                return
            if spec.has_location and spec.origin and name not in self.sources:
                self._read(name, Path(spec.origin), own)

    def _read(self, module: str, path: Path, own: str) -> None:
        self.sources[module] = path
        if path.suffix != ".py":
            return
        # A broken module is reported if and when it is imported.
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(path.read_bytes())
            self.data += _files_named(tree, path.parent)
            for name in _imports(tree, module if path.stem == "__init__" else module.rpartition(".")[0]):
                if name and name.partition(".")[0] not in sys.stdlib_module_names:
                    self._follow(name, own)


def _place(spec: ModuleSpec) -> str:
    return spec.origin or next(iter(spec.submodule_search_locations or ()), "")


def _specs(module: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Of each package on the way to a module, and of the module itself. Nothing is imported."""
    name, *inner = module.split(".")
    spec = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    while spec:
        yield name, spec
        if not inner:
            return
        name += f".{inner[0]}"
        spec = PathFinder.find_spec(inner.pop(0), list(spec.submodule_search_locations or ()))


def _strings(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str) and value]


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """What comes after `from ... import` may be a module too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (".".join(filter(None, (above, node.module, alias.name))) for alias in node.names)
        elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
            yield from (name for name in _strings(node) if not name.startswith("."))


def _written(tree: ast.AST) -> set[str]:
    """The strings that say where a call writes, in it or through a variable. A log changes at every run."""
    assigned = {
        ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)
    }
    places: list[ast.AST] = []
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = _called(call)
        if name in _PATH_WRITERS:
            places.append(call.func)
        elif name == "open" and any(text.rstrip("bt+") in ("w", "a") for text in _strings(call)):
            places.append(call)
        elif name in _WRITERS:
            # torch.save alone takes what it writes first.
            places += call.args[ast.unparse(call.func) == "torch.save" :][:1] or call.keywords
    variables = {ast.unparse(node) for place in places for node in ast.walk(place)}
    places += [value for variable, value in assigned.items() if variable in variables]
    return {text for place in places for text in _strings(place)}


def _files_named(tree: ast.AST, folder: Path) -> list[Path]:
    """From the code's own folder, the working one, or a folder that another of its strings names."""
    written = _written(tree)
    names = [expanduser(name) for name in _strings(tree) if name not in written]  # noqa: PTH111
    # Unlike those of Path, these tests take any text.
    bases = [folder, Path()]
    bases += [base / name for base in bases for name in names if isdir(base / name)]  # noqa: PTH112
    files = (base / name for name in names for base in bases if isfile(base / name))  # noqa: PTH113
    return list(dict.fromkeys(file.resolve() for file in files))
