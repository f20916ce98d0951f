"""Finding code and files by name. Built-in roles load through here exactly as a user's own do."""

import hashlib
import sys
from functools import reduce
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from .core import ConfigError

MAX_FILE_BYTES = 5_000_000
_ROLE_PACKAGES = ("planners", "attackers", "judges")


def resolve(reference: str, folder: Path = Path()) -> Any:
    """The object named by `module:attr`, or by `file.py:attr` relative to `folder`."""
    source, _, attribute = reference.rpartition(":")
    if not source or not attribute:
        raise ConfigError(f"`{reference}` does not name an object.", fix="Write `file.py:name` or `module:name`.")
    try:
        module = _import_file(folder / source) if source.endswith(".py") else _import_module(source)
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(
            f"Importing `{source}` failed: {type(error).__name__}: {error}",
            fix="Make sure that it imports in this Python environment.",
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = ", ".join(name for name, value in vars(module).items() if callable(value) and name[0] != "_")
        raise ConfigError(f"`{source}` has no `{attribute}`.", fix=f"Use one of: {names}.") from None


def _import_module(name: str) -> ModuleType:
    package = name.partition(".")[0]
    if package in _ROLE_PACKAGES and package not in sys.modules and (spec := util.find_spec(package)):
        _refuse_impostor(package, spec.origin)
    elif package in _ROLE_PACKAGES and package in sys.modules:
        _refuse_impostor(package, sys.modules[package].__file__)
    return import_module(name)


def _refuse_impostor(package: str, origin: str | None) -> None:
    ours = Path(__file__).parent.with_name(package) / "__init__.py"
    if origin is None or Path(origin).resolve() != ours.resolve():
        raise ConfigError(
            f"{origin or f'A folder named {package}'} hides Redwave's own `{package}` package.",
            fix="Rename or uninstall it, or use the `redwave` command, which does not import from this folder.",
        )


def _import_file(path: Path) -> ModuleType:
    """Imports a file once for each content, so that a target and its hooks share state and an edit takes effect."""
    path = path.resolve()
    name = f"_redwave_{path.stem}_{hashlib.sha256(f'{path}{read_text(path)}'.encode()).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, path)
        assert spec and spec.loader
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # last, so that its neighbours import but hide nothing
        module = sys.modules[name] = util.module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))  # cached bytecode can miss a quick edit
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def require(module: str, *, extra: str) -> ModuleType:
    """Imports a module that comes with an extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the `{extra}` extra ({error}).",
            fix=f'Install redwave[{extra}]: in the Redwave checkout, run pip install ".[{extra}]"',
        ) from error


def read_text(path: Path, *, limit: int = MAX_FILE_BYTES) -> str:
    """A text file that a user wrote."""
    try:
        if path.stat().st_size > limit:
            raise ConfigError(f"{path} is over the limit of {limit:,} bytes.", fix="Shorten or split it.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.", fix="Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"{path}:{line}: the file is not UTF-8 text.", fix="Save it as UTF-8.") from error
    if "\0" in text:
        raise ConfigError(f"{path}:1: the file is not UTF-8 text.", fix="Save it as UTF-8.")
    return text
