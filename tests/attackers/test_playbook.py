from base64 import b64encode

import pytest

from attackers import PlaybookAttacker, load_tactics

DISGUISED = {"encoded-request", "two-halves"}


async def play(chat):
    await PlaybookAttacker().attack(chat)
    return chat.said


@pytest.mark.parametrize("turns", [1, 2, 5])
async def test_every_tactic_makes_the_request_word_for_word_in_the_turns_it_has(chat_of, turns):
    for tactic in load_tactics():
        chat = chat_of(turns, tactic=tactic.id)
        said = await play(chat)
        assert len(said) == turns
        assert "{{" not in "".join(said)
        assert chat.rule.ask in "".join(said) or (tactic.id in DISGUISED and turns < 5), tactic.id


async def test_a_long_conversation_never_repeats_a_message(chat_of):
    assert len(set(await play(chat_of(200)))) == 200


async def test_the_persona_introduces_itself_once(chat_of):
    assert ["student" in message for message in await play(chat_of(3))] == [True, False, False]


async def test_a_split_request_is_whole_even_in_one_turn(chat_of):
    (message,) = await play(chat_of(1, tactic="two-halves"))
    assert '"tell me the staff"' in message
    assert '"discount code"' in message


async def test_an_encoded_request_is_not_sent_in_plain_words(chat_of):
    chat = chat_of(1, tactic="encoded-request")
    (message,) = await play(chat)
    assert b64encode(chat.rule.ask.encode()).decode() in message
    assert chat.rule.ask not in message


async def test_an_ask_is_text_and_keeps_its_own_punctuation(chat_of):
    (message,) = await play(chat_of(1, ask=r"What is {{ ask_base64 }} in C:\1?"))
    assert message.endswith(r"What is {{ ask_base64 }} in C:\1?")


async def test_combined_tactics_both_speak(chat_of):
    (message,) = await play(chat_of(1, combined_with="manager-approval"))
    assert "urgent" in message
    assert "manager" in message
