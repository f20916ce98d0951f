"""What `pytest --redwave FILE` collects: a test for each rule, all of which are answered by one run."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from ..core import RedwaveError
from .rule_answers import RuleAnswer, answers_of, rule_lines

_SHARED = "redwave_shared"  # the key under which xdist's workers are told of their common folder
_DIED = "The campaign's run did not finish: it was interrupted, or its process died. `redwave resume RUN` continues it."


class CampaignTests:
    """The pytest hooks that are active when `--redwave` is given."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder = config.invocation_params.dir
        self._files = list(dict.fromkeys((self._folder / name).resolve() for name in config.getoption("redwave")))
        self._found: set[Path] = set()
        self._own_shared: str | None = None
        for path in self._files:
            if not path.is_file():
                raise pytest.UsageError(f"--redwave: {path} is not a file. Name a campaign, such as campaign.yaml.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """The campaigns join whatever else was asked for, unless that takes them in already."""
        named = {(self._folder / argument.partition("::")[0]).resolve() for argument in self._config.args}
        outside = [str(path) for path in self._files if named.isdisjoint((path, *path.parents))]
        self._config.args = [*self._config.args, *outside]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.resolve() not in self._files:
            return None
        self._found.add(file_path.resolve())
        return CampaignFile.from_parent(parent, path=file_path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """A campaign in a folder that pytest does not enter, such as a hidden one, is tested all the same."""
        for path in self._files:
            if path not in self._found:
                items += session.genitems(CampaignFile.from_parent(session, path=path))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist calls this for each worker."""
        self._own_shared = self._own_shared or tempfile.mkdtemp(prefix="redwave-pytest-")
        node.workerinput[_SHARED] = self._own_shared

    def pytest_unconfigure(self) -> None:
        if self._own_shared:
            shutil.rmtree(self._own_shared, ignore_errors=True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines: dict[str, None] = {}
        for outcome in ("passed", "failed"):
            for report in terminalreporter.stats.get(outcome, ()):
                properties = dict(getattr(report, "user_properties", ()))
                if excuse := properties.get("redwave_excuse"):
                    lines[f"Waived: {excuse}"] = None
                if run := properties.get("redwave_run"):
                    lines[f"Report: {Path(run) / 'report.html'}"] = None
        if lines:
            terminalreporter.section("redwave")
            for line in sorted(lines):
                terminalreporter.line(line)


class CampaignFile(pytest.File):
    """A campaign, whose tests are its rules. Collecting them sends nothing."""

    _answers: dict[str, RuleAnswer] | None = None

    def collect(self) -> Iterator[pytest.Item]:
        try:
            lines = rule_lines(self.path, self.config.getoption("redwave_target"))
        except RedwaveError as error:
            raise self.CollectError(str(error)) from None
        for rule, line in lines.items():
            test = RuleTest.from_parent(self, name=rule, callobj=self._test_of(rule))
            test.line = line
            test.add_marker("redwave")
            if self.config.pluginmanager.hasplugin("timeout"):
                test.add_marker(pytest.mark.timeout(0))  # the first test waits for the run, which has its own budget
            yield test

    def _test_of(self, rule: str) -> Callable[[pytest.FixtureRequest], None]:
        def test(request: pytest.FixtureRequest) -> None:
            answer = self._answer(rule)
            properties = {"redwave_result": answer.result, "redwave_run": answer.run, "redwave_excuse": answer.excuse}
            request.node.user_properties += [(name, value) for name, value in properties.items() if value]
            if answer.failure:
                pytest.fail(answer.failure, pytrace=False)

        return test

    def _answer(self, rule: str) -> RuleAnswer:
        if self._answers is None:
            self._answers = {}  # so that an interrupted run is not begun again by the next test
            shared = getattr(self.config, "workerinput", {}).get(_SHARED)
            self._answers = self._run_once(Path(shared)) if shared else self._run()
        return self._answers.get(rule, RuleAnswer(failure=_DIED))

    def _run(self) -> dict[str, RuleAnswer]:
        """Only the rules that `-k` and the like have left."""
        chosen = [item.name for item in self.session.items if isinstance(item, RuleTest) and item.path == self.path]
        out = self.config.invocation_params.dir / self.config.getoption("redwave_out")
        return answers_of(self.path, chosen, out=out, target=self.config.getoption("redwave_target"))

    def _run_once(self, shared: Path) -> dict[str, RuleAnswer]:
        """Under xdist, the first worker to come runs the campaign, and the others wait for its answers."""
        from ..store.tracking import digest

        saved = shared / f"{digest(self.path)}.json"
        with FileLock(saved.with_suffix(".lock")):
            if not saved.exists():
                saved.write_text("{}")  # if this worker dies, no other attacks the agent again
                saved.write_text(json.dumps(self._run()))
            return {rule: RuleAnswer(*fields) for rule, fields in json.loads(saved.read_text()).items()}


class RuleTest(pytest.Function):
    """The test of one rule. It is a function test so that a project's autouse fixtures can start the agent."""

    line: int | None = None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.line or 1) - 1, f"rule {self.name}"
