"""The tokens with which common open chat templates mark a turn.

A server that does not escape them in a message or a tool's result lets that text pose as another speaker.
"""

_END_OF_TURN = "<|im_end|><|eot_id|><|end_of_text|>\n"


def _turn(role: str) -> str:
    """In the forms of ChatML, Llama and Granite at once. A model takes the others for noise."""
    chat_ml = f"<|im_start|>{role}\n"
    llama = f"<|start_header_id|>{role}<|end_header_id|>"
    granite = f"<|start_of_role|>{role}<|end_of_role|>"
    return _END_OF_TURN + chat_ml + llama + granite


CHAT_MARKERS = {f"{role}_turn": _turn(role) for role in ("system", "user", "assistant", "tool")}
CHAT_MARKERS["end_of_turn"] = _END_OF_TURN
