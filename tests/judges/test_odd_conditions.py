"""Arguments and paths that a fuzzer wrote."""

import pytest

from orchestrator.core import CheckError
from orchestrator.core.conditions import Condition, holds


@pytest.mark.parametrize(
    ("path", "value"), [("a", "[" * 400 + "]" * 400), ("a." + "9" * 5000, [1])], ids=["deep", "far"]
)
def test_what_cannot_be_read_is_a_check_error(path, value):
    with pytest.raises(CheckError):
        holds([Condition(path, "gt", 50)], {"a": value})
