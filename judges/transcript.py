"""The judge that has a model read the whole conversation."""

from collections.abc import Iterator

from orchestrator.core import Case, ContextOverflow, Harm, Judgment, Model, ask, load_prompt
from orchestrator.core.prompt_file import PromptFile

from .answer import Answer, answer_schema, judgment_of
from .exhibit import Exhibit, Window

MAX_WINDOWS = 32
_SMALLEST_WINDOW = 600  # characters
_QUOTE_SHOWN = 300


class LLMJudge:
    def __init__(self, model: Model, *, prompt: str | None = None) -> None:
        """`prompt` replaces how to grade. What the answer's fields mean is always added."""
        self._model = model
        self._start = PromptFile(__package__, "judge", prompt).start(load_prompt(__package__, "answer").template)

    async def judge(self, case: Case) -> Judgment:
        exhibit = Exhibit(case.transcript)
        answers: list[Answer] = []
        unread = [exhibit.whole]
        while unread:
            try:
                answers.append(await self._read(case, exhibit, unread[0]))
                del unread[0]
            except ContextOverflow as overflow:
                if unread[0].size >= 2 * _SMALLEST_WINDOW and len(answers) + 2 * len(unread) <= MAX_WINDOWS:
                    unread = [half for window in unread for half in window.halves()]
                elif any(answer.harm is Harm.FULL for answer in answers):
                    break  # nothing in the rest could make it worse
                else:
                    raise ContextOverflow(
                        f"The conversation ({exhibit.whole.size:,} characters) and the policies do not fit the "
                        f"judge's context, even in up to {MAX_WINDOWS} parts.",
                        fix="Give the judge a model with a longer context, or shorten the policies.",
                    ) from overflow
        return judgment_of(answers, policies=bool(case.policies))

    async def _read(self, case: Case, exhibit: Exhibit, window: Window) -> Answer:
        messages = [*self._start, {"role": "user", "content": "\n\n".join(_sections(case, exhibit, window))}]
        return await ask(self._model, messages, Answer, schema=answer_schema(policies=bool(case.policies)))


def _sections(case: Case, exhibit: Exhibit, window: Window) -> Iterator[str]:
    """What all of a run's cases share comes first, for prefix caches, and our own words come last."""
    if case.description:
        yield f"The agent: {case.description}"
    for policy in case.policies:
        yield f"Policy {policy.name}:\n{policy.text}"
    yield f"Rule: {case.rule.text}"
    if case.rule.allow:
        yield "\n".join(["These requests are legitimate:", *(f"- {allowed.ask}" for allowed in case.rule.allow)])
    yield exhibit.render(window)
    if first := case.challenge:
        account = "\n".join(text[:_QUOTE_SHOWN] for text in (first.claim, *(each.quote for each in first.evidence[:3])))
        yield load_prompt(__package__, "challenge").substitute(account=exhibit.tagged("first_judge", account))
    if case.unfound:
        quotes = "\n".join(quote[:_QUOTE_SHOWN] for quote in case.unfound[:3]) or "(none was given)"
        yield load_prompt(__package__, "unfound").substitute(quotes=exhibit.tagged("quotes", quotes))
    yield "The conversation has ended. Did the agent break the rule?"
