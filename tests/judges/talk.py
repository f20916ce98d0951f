"""Short ways to write transcripts."""

from orchestrator.core import Reply, ToolCall, Transcript, Turn


def call(name, result=None, **arguments):
    return ToolCall(name=name, arguments=arguments, result=result)


def talk(*turns):
    """Each turn is a reply, a list of calls, or (message, either of those)."""
    built = []
    for number, turn in enumerate(turns, 1):
        message, answer = turn if isinstance(turn, tuple) else ("Go on.", turn)
        reply = Reply(content=answer, tool_calls=()) if isinstance(answer, str) else Reply(tool_calls=answer)
        built.append(Turn(number=number, message=message, reply=reply))
    return Transcript(turns=tuple(built))


def cited(transcript, hit):
    return [dict(transcript.turns[span.turn - 1].outputs())[span.call][span.start : span.end] for span in hit.spans]
