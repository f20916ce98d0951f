"""The openai SDK's HTTP client, without the half second that `import openai` spends on response classes.

Its modules are loaded under another package name, so that a user's own `import openai` is not affected.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

__all__ = ["AsyncAPIClient", "FinalRequestOptions"]


def _open_package(name: str, folder: Path) -> None:
    """Makes a package's modules importable without running its `__init__`."""
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = module_from_spec(spec)


if TYPE_CHECKING:
    from openai._base_client import AsyncAPIClient
    from openai._models import FinalRequestOptions
else:
    _folder = Path(find_spec("openai").origin).parent
    _open_package("_openai", _folder)
    _open_package("_openai.types", _folder / "types")
    from _openai._base_client import AsyncAPIClient
    from _openai._models import FinalRequestOptions
