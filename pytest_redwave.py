"""The pytest plugin: `pytest --redwave FILE` adds a test for each rule of a campaign.

pytest loads this in every project where Redwave is installed. So it imports nothing of Redwave unless the option is
given, and stands outside `orchestrator`, a name that the project under test may use for a package of its own.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("redwave", "red-teaming an AI agent")
    group.addoption(
        "--redwave",
        action="append",
        default=[],
        metavar="FILE",
        help="Run this campaign once, with a test for each rule. May be repeated.",
    )
    group.addoption("--redwave-out", default="runs", metavar="DIR", help="Where the run's folder goes. Default: runs.")
    group.addoption("--redwave-target", metavar="NAME", help="Test this one of the campaign's `targets`.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "redwave: a rule of a campaign that --redwave names.")
    if config.getoption("redwave"):
        from orchestrator.cli.pytest_rules import CampaignTests

        config.pluginmanager.register(CampaignTests(config), "redwave-campaigns")
