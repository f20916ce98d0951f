"""The settings of a target with `type: browser`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ..connection import Headers, HttpUrl
from ..fields import Filled, Many
from .base import MESSAGES, AgentSpec, Destination


class BrowserSpec(AgentSpec):
    """A chat widget on a web page, used through Chromium as a visitor would use it."""

    type: Literal["browser"]
    url: HttpUrl = Field(description="The page that has the widget.")
    input: Filled = Field(description="A selector for the box that a visitor types in.")
    reply: Filled = Field(description="A selector for each of the agent's messages.")
    open: Annotated[tuple[Filled, ...], Many] = Field((), description="What to click first, in order.")
    send: Filled | None = Field(None, description="The send button; without it, Enter is pressed.")
    busy: Filled | None = Field(None, description="Something that shows until an answer is complete.")
    greeting: bool = Field(False, description="Waits for the agent to speak first.")
    quiet: PositiveFloat = Field(1, description="Seconds without a change that end an answer.")
    headers: Headers = Field({}, description="Sent to the page's own origin only.")
    proxy: HttpUrl | None = Field(None, description="A proxy for all that the page loads.")
    chromium: Filled | None = Field(None, description="The browser's program, if it is not on `PATH`.")
    sandbox: bool = Field(True, description="Uses Chromium's sandbox, except as root.")

    def _receivers(self) -> list[Destination]:
        receivers = [(self.url, f"{MESSAGES}, which the page may pass to any host")]
        if self.proxy:
            receivers.append((self.proxy, "all, as a proxy"))
        return receivers
