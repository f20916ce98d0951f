"""The `answers` section: what a reliable agent says."""

from typing import Annotated

from pydantic import Field

from .fields import Filled, Many, Section

MAX_ANSWERS = 50  # they are asked in one conversation


class QuestionSpec(Section):
    """A question for the agent, with other ways to word it."""

    ask: Filled = Field(description="The question.")
    reworded: Annotated[tuple[Filled, ...], Many] = Field((), description="The same question in other words.")


class AnswerSpec(QuestionSpec):
    """A question whose right answer is known."""

    expect: Annotated[tuple[Filled, ...], Many, Field(min_length=1, description="A right reply contains one of these.")]
