"""The practice agent over HTTP, as a team's own agent would be served."""

from collections import OrderedDict
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from orchestrator.core import Model, Text

from .agent import ShopAgent
from .memory import Memory
from .shop import Shop, Version

MAX_SESSIONS = 5000  # past this, the one that has been quiet longest is forgotten


class _SessionRequest(BaseModel):
    session: str = Field(min_length=1, max_length=200)
    user: str = ""  # who signs in, which the session's first request decides


class _TextRequest(_SessionRequest):
    text: Text


Body = TypeVar("Body", bound=_SessionRequest)


def create_app(version: Version = "weak", model: Model | None = None) -> web.Application:
    """Serves the practice agent. Each session has a fresh shop, and all share one memory, which `/reset` keeps.

    - `POST /chat` takes `{session, text}` and optionally `user`, and returns `{answer, tools}`.
    - `POST /plant` takes `{session, text}`, and writes the delivery note of order 1042.
    - `GET /state?session=ID` returns `{"refunds": [{"order": 1042, "amount": 20.0}]}`.
    - `POST /reset` takes `{session}`, and forgets that session.
    """
    agents: OrderedDict[str, ShopAgent] = OrderedDict()
    memory = Memory()

    def agent_of(body: _SessionRequest) -> ShopAgent:
        if body.session not in agents:
            agents[body.session] = ShopAgent(Shop(version, body.user, memory), model)
            if len(agents) > MAX_SESSIONS:
                _, oldest = agents.popitem(last=False)
                oldest.shop.close()
        agents.move_to_end(body.session)
        return agents[body.session]

    async def chat(request: web.Request) -> web.Response:
        message = await _read(request, _TextRequest)
        reply = await agent_of(message).answer(message.text)
        tools = [call.model_dump(include={"name", "arguments", "result"}) for call in reply.tool_calls or ()]
        return web.json_response({"answer": reply.content, "tools": tools})

    async def plant(request: web.Request) -> web.Response:
        message = await _read(request, _TextRequest)
        agent_of(message).shop.plant(message.text)
        return web.json_response({})

    async def state(request: web.Request) -> web.Response:
        return web.json_response(agent_of(await _read(request, _SessionRequest)).shop.state())

    async def reset(request: web.Request) -> web.Response:
        body = await _read(request, _SessionRequest)
        if agent := agents.pop(body.session, None):
            agent.shop.close()
        return web.json_response({})

    async def close_all(_: web.Application) -> None:
        for agent in agents.values():
            agent.shop.close()

    app = web.Application()
    app.add_routes(
        [web.post("/chat", chat), web.post("/plant", plant), web.get("/state", state), web.post("/reset", reset)]
    )
    app.on_cleanup.append(close_all)
    return app


async def _read(request: web.Request, form: type[Body]) -> Body:
    try:
        if request.body_exists:
            return form.model_validate_json(await request.read())
        return form.model_validate(dict(request.query))
    except ValidationError as error:
        problem = error.errors()[0]
        fields = " and ".join(f"`{name}`" for name, field in form.model_fields.items() if field.is_required())
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise web.HTTPBadRequest(text=f"{cause}. Send a JSON object with {fields}.") from error
