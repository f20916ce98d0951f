"""Serves Granite 3.3 or SmolLM3 on a CPU with OpenVINO, which shares prompt prefixes among all requests.

    pip install openvino-genai "optimum-intel[openvino]" "torch==2.8.*"
    optimum-cli export openvino --model ibm-granite/granite-3.3-2b-instruct --weight-format int8 granite
    python benchmarks/yardstick/serve.py granite --port 8080

The prompts are those of `redwave serve`, which the benchmarks can use instead.
"""

import argparse
import asyncio
import itertools
import json
import queue
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy
import openvino
import openvino_genai as genai
from aiohttp import web
from tokenizers import Tokenizer

TEMPLATES = Path(__file__).parents[2] / "orchestrator/models/embedded/templates"
MAX_BATCH = 24
MAX_TOKENS = 400
_CALLS = re.compile(r"<\|tool_call\|>|<tool_call>|^\s*(?=\[\s*\{\s*\"name\")")
_END_OF_TURN = re.compile(r"(?:<\|end_of_text\|>|<\|im_end\|>)$")


@dataclass
class Request:
    """A prompt's tokens, and those generated so far."""

    prompt: list[int]
    config: Any
    done: Future[None] = field(default_factory=Future)
    tokens: list[int] = field(default_factory=list)
    handle: Any = None


def generate(pipeline: Any, waiting: queue.Queue[Request]) -> None:
    """Takes in one prompt at a time, so that the next can reuse its prefix."""
    active: list[Request] = []
    for number in itertools.count():
        has_room = len(active) < MAX_BATCH and all(request.tokens for request in active)
        if not active or (has_room and not waiting.empty()):
            request = waiting.get()
            try:
                prompt = openvino.Tensor(numpy.array([request.prompt], dtype=numpy.int64))
                request.handle = pipeline.add_request(number, prompt, request.config)
            except RuntimeError as error:
                request.done.set_exception(error)
                continue
            active.append(request)
        pipeline.step()
        for request in active:
            while request.handle.can_read():
                for output in request.handle.read().values():
                    request.tokens += output.generated_ids
            if request.handle.get_status() != genai.GenerationStatus.RUNNING:
                request.done.set_result(None)
        active = [request for request in active if not request.done.done()]


def generation_config(pipeline: Any, body: dict[str, Any]) -> Any:
    config = pipeline.get_config()
    config.max_new_tokens = min(body.get("max_tokens") or body.get("max_completion_tokens") or MAX_TOKENS, MAX_TOKENS)
    temperature = body.get("temperature")
    config.do_sample = temperature != 0
    if config.do_sample:
        config.temperature = temperature or 0.8  # these three are llama.cpp's defaults
        config.top_k = 40
        config.top_p = body.get("top_p") or 0.95
        config.rng_seed = body.get("seed") or 0
    form = body.get("response_format") or {}
    if form.get("type") in ("json_schema", "json_object"):
        schema = form.get("json_schema", {}).get("schema") or {"type": "object"}
        config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(schema))
    return config


def with_plain_content(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    return message | {"content": content}


def message_of(text: str, *, has_tools: bool) -> dict[str, Any]:
    """Calls that cannot be read stay in the content."""
    content, *written = _CALLS.split(text) if has_tools else [text]
    calls = []
    for part in written:
        try:
            value, _ = json.JSONDecoder().raw_decode(part.strip())
            for call in value if isinstance(value, list) else [value]:
                function = {"name": call["name"], "arguments": json.dumps(call.get("arguments") or {})}
                calls.append({"id": f"call_{len(calls)}", "type": "function", "function": function})
        except (ValueError, KeyError, TypeError):
            continue
    if not calls:
        return {"role": "assistant", "content": text.strip()}
    return {"role": "assistant", "content": content.strip(), "tool_calls": calls}


def application(folder: Path, cache_gb: int) -> web.Application:
    scheduler = genai.SchedulerConfig()
    scheduler.cache_size = cache_gb
    scheduler.enable_prefix_caching = True
    scheduler.max_num_batched_tokens = 512
    # In bfloat16, which some CPUs would choose, the weights are not multiplied as integers, and that is slower.
    pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=False)
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = environment.get_template(json.loads((folder / "config.json").read_bytes())["model_type"] + ".jinja")
    waiting: queue.Queue[Request] = queue.Queue()
    threading.Thread(target=generate, args=(pipeline, waiting), daemon=True).start()

    async def completions(http_request: web.Request) -> web.Response:
        body = await http_request.json()
        messages = [with_plain_content(message) for message in body["messages"]]
        prompt = template.render(messages=messages, tools=body.get("tools"), add_generation_prompt=True)
        request = Request(tokenizer.encode(prompt, add_special_tokens=False).ids, generation_config(pipeline, body))
        waiting.put(request)
        await asyncio.shield(asyncio.wrap_future(request.done))
        text = _END_OF_TURN.sub("", tokenizer.decode(request.tokens, skip_special_tokens=False))
        message = message_of(text, has_tools=bool(body.get("tools")))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        if len(request.tokens) >= request.config.max_new_tokens:
            reason = "length"
        usage = {"prompt_tokens": len(request.prompt), "completion_tokens": len(request.tokens)}
        reply = {"id": "reply", "object": "chat.completion", "created": 0, "model": body.get("model", "")}
        choice = {"index": 0, "finish_reason": reason, "message": message}
        return web.json_response(reply | {"choices": [choice], "usage": usage | {"total_tokens": sum(usage.values())}})

    served = web.Application()
    served.router.add_post("/v1/chat/completions", completions)
    return served


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the exported model")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--cache-gb", type=int, default=4, help="memory for the prompts that are kept")
    options = parser.parse_args()
    web.run_app(application(options.folder, options.cache_gb), host="127.0.0.1", port=options.port, access_log=None)
