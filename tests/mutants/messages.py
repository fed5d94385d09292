"""Mistakes about a message that comes twice, and about a reply that has to get through."""

from functools import partial

from . import Mutant

by_id = partial(Mutant, driver="ReferencePausing")
in_a_chat = partial(Mutant, driver="ReferenceChannel")

_IS_NEW = "            if id not in stored.received:\n"
_TAKES_IT_UP = "await Turn(self, stored).resume() if stored.is_open(id) else stored.answer_to(id)"
_PAUSES = "(1, 2, 4, 8, 15, *[30] * 120)"
_BEGINS = "Letter(id, chat, text))\n            self._begin(letter)\n"
_SENDS = "        await self._send(letter.chat, text, failed)\n"
_NO_RESUME = "adapter/messages.py", '{"resume", ', "{"  # which would find the message

MUTANTS = [
    by_id(
        "ignores_the_id",
        "agent.py",
        _IS_NEW,
        "            if True:\n",
        catches=[
            "messages.copy_during_its_run_starts_no_other",
            "messages.copy_after_its_run_starts_no_other",
        ],
    ),
    by_id(
        "knows_only_the_latest_id",
        "session.py",
        "        self.received[message_id] = len(self.messages)\n",
        "        self.received = {message_id: len(self.messages)}\n",
        catches=["messages.copy_after_its_run_starts_no_other[after-other-messages]"],
    ),
    by_id(
        "knows_a_copy_by_its_text",
        "agent.py",
        "        async with self.session(name) as stored:\n",
        "        id = prompt.text\n        async with self.session(name) as stored:\n",
        catches=["messages.same_words_are_another_message"],
    ),
    by_id(
        "starts_a_failed_message_afresh",
        "agent.py",
        _IS_NEW,
        '            if id in stored.received and stored.messages[-1].role == "tool":\n'
        "                del stored.messages[stored.received.pop(id) :]\n" + _IS_NEW,
        catches=["messages.copy_of_a_failed_message_repeats_no_effect"],
    ),
    by_id(
        "drops_the_copy_of_an_unfinished_message",
        "agent.py",
        _TAKES_IT_UP,
        '"" if stored.is_open(id) else stored.answer_to(id)',
        catches=["messages.copy_after_a_crash_is_not_swallowed"],
    ).also(*_NO_RESUME),
    by_id(
        "takes_a_dead_run_for_a_living_one",
        "agent.py",
        _TAKES_IT_UP,
        "stored.answer_to(id)",
        catches=["messages.copy_after_a_crash_gets_the_answer"],
    ).also(*_NO_RESUME),
    in_a_chat(
        "replies_to_each_copy",
        "gateway.py",
        "        if not letter.is_done:\n",
        "        if True:\n",
        catches=["messages.copy_after_its_run_starts_no_other[minutes-later]"],
    ),
    in_a_chat(
        "drops_whatever_is_a_retry",
        "adapter/messages.py",
        "        await self.gateway.receive(",
        "        message.attempt > 1 or await self.gateway.receive(",
        catches=["channel.retry_of_a_delivery_is_answered_once[message-lost]"],
    ),
    in_a_chat(
        "gives_each_delivery_an_id_of_its_own",
        "adapter/messages.py",
        "receive(message.id,",
        'receive(f"{message.id}-{message.attempt}",',
        catches=["channel.retry_of_a_delivery_is_answered_once[acknowledgement-lost]"],
    ),
    Mutant(
        "takes_any_delivery_for_the_platforms",
        "service/telegram.py",
        "            return 403\n",
        "            pass\n",
        catches=["channel.forged_delivery_runs_nothing"],
    ),
    Mutant(
        "knows_only_the_ids_that_it_has_seen_itself",
        "agent.py",
        _IS_NEW,
        "            if id not in vars(self):\n                vars(self)[id] = True\n",
        catches=["messages.copy_at_the_other_replica_starts_no_run"],
        driver="ReferencePausingReplicas",
    ),
    Mutant(
        "replies_to_what_another_replica_has_finished",
        "replicated/gateway.py",
        " and stored.is_done:",
        " and False:",
        catches=["messages.copy_at_the_other_replica_starts_no_run[at-once]"],
        driver="ReferenceChannelReplicas",
    ),
    in_a_chat(
        "sends_its_reply_once",
        "gateway.py",
        _PAUSES,
        "(0,)",
        catches=["channel.reply_outlasts_a_failed_send[once]", "channel.reply_outlasts_an_outage"],
    ),
    in_a_chat(
        "gives_a_reply_up_after_three_tries",
        "gateway.py",
        _PAUSES,
        "(2, 4, 0)",
        catches=["channel.reply_outlasts_a_failed_send[for-a-minute]"],
    ),
    in_a_chat(
        "plays_the_turn_again_when_a_send_fails",
        "gateway.py",
        _SENDS,
        "        try:\n"
        "            await self._post(letter.chat, text, failed)\n"
        "        except OSError:\n"
        "            text = await self._agent.run(letter.text, session='again')\n    " + _SENDS,
        catches=["channel.reply_outlasts_a_failed_send[reply-lost]"],
    ),
    in_a_chat(
        "has_one_queue_for_all_replies",
        "gateway.py",
        _SENDS,
        "        async with vars(self).setdefault('queue', asyncio.Lock()):\n    " + _SENDS,
        catches=["channel.blocked_chat_holds_up_no_other"],
    ),
    in_a_chat(
        "acknowledges_when_it_has_answered",
        "gateway.py",
        _BEGINS,
        _BEGINS + "            await asyncio.gather(*self._working.values())\n",
        catches=["channel.slow_turn_is_acknowledged_in_time"],
    ),
    in_a_chat(
        "never_looks_into_its_inbox",
        "gateway.py",
        "in await self._store.keys(INBOX)]",
        "in ()]",
        catches=["channel.acknowledged_message_outlives_a_crash"],
    ),
    in_a_chat(
        "replies_to_whoever_has_written_last",
        "gateway.py",
        "self._post(chat,",
        "self._post(self.chat,",
        catches=["channel.blocked_chat_holds_up_no_other", "session.conversations_are_kept_apart[at-once]"],
    ).also("gateway.py", _BEGINS, _BEGINS + "            self.chat = chat\n"),
]
