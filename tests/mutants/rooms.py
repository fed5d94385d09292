"""Rooms clients with one mistake each."""

from mutants import Mutant

ALARM, ARCHIVE, GATEWAY = "rooms/alarm.py", "rooms/archive.py", "rooms/gateway.py"
MIRROR, RECORD, REPLY = "rooms/mirror.py", "rooms/record.py", "rooms/reply.py"
ROOMS, SNAPSHOT, TURN = "rooms/rooms.py", "rooms/snapshot.py", "rooms/turn.py"


def mutant(name, file, old, new, *catches):
    return Mutant(name, file, old, new, [f"rooms.{one}" for one in catches])


FINDING = [
    mutant(
        "titles_by_name",
        RECORD,
        "self.legacy_name or self.id",
        "self.name",
        "session_follows_the_room_id",
        "recreated_room_starts_fresh",
    ),
    mutant(
        "retitles_legacy_rooms",
        RECORD,
        "self.legacy_name or self.id",
        "self.id",
        "legacy_room_keeps_its_session[has-a-session]",
        "legacy_room_keeps_its_session[has-none]",
    ),
    mutant("pins_the_model", GATEWAY, ', "follow_profile": True', "", "session_follows_the_profile"),
    mutant(
        "forks_on_a_transient_error",
        GATEWAY,
        "4007: NoSuchSession,",
        "4007: NoSuchSession, 5000: NoSuchSession,",
        "transient_error_does_not_fork[by-stored-id]",
        "harvest_survives_a_transient_error",
    ),
    mutant(
        "forks_when_the_title_lookup_fails",
        GATEWAY,
        "\n        with suppress(NoSuchSession):",
        "\n        with suppress(GatewayError):",
        "transient_error_does_not_fork[by-title]",
    ),
    mutant(
        "never_tries_the_title",
        GATEWAY,
        "return await self._resume(seat.member, title=title)",
        "pass",
        "missing_session_tries_title_then_creates[title-finds-one]",
        "missing_session_tries_title_then_creates[title-finds-none]",
    ),
]

SUBMITTING = [
    mutant(
        "skips_a_line_of_news",
        TURN,
        "covers=len(room.log)",
        "covers=len(room.log) + 1",
        "member_hears_the_post",
    ),
    mutant("leaves_out_the_posts_text", TURN, ": {line.text}", " has written.", "member_hears_the_post"),
    mutant(
        "gives_up_on_a_dead_live_id",
        TURN,
        "await self._send(session.live_id, news)",
        "raise",
        "dead_live_id_is_retried_once[code-4001]",
    ),
    mutant(
        "knows_only_the_code",
        GATEWAY,
        '"not in memory" in message',
        "False",
        "dead_live_id_is_retried_once[words-only]",
    ),
    mutant(
        "knows_only_the_words", GATEWAY, "4001: DeadLiveId, ", "", "dead_live_id_is_retried_once[code-4001]"
    ),
    mutant(
        "retries_only_the_text",
        TURN,
        "await self._send(session.live_id, news)",
        'await self.gateway.call("submit", live_id=session.live_id, text=_prompt(news))',
        "retry_keeps_the_attachments",
    ),
    mutant(
        "retries_for_ever",
        TURN,
        "await self._send(session.live_id, news)",
        "await self._deliver(room, seat, session.live_id, news)",
        "retry_is_never_repeated",
    ),
    mutant(
        "retries_any_error",
        TURN,
        "except DeadLiveId:",
        "except GatewayError:",
        *(
            f"other_errors_are_not_retried[{case}]"
            for case in ("code-4007", "network-error", "backend-error", "reply-lost")
        ),
    ),
    mutant(
        "reports_a_failure_as_a_pass",
        ROOMS,
        '"failed", str(error)',
        '"passed"',
        "other_errors_are_not_retried",
        "retry_is_never_repeated",
        "transient_error_does_not_fork",
    ),
    mutant(
        "drops_the_lease_mid_turn",
        TURN,
        "async with self.gateway.leased(seat), listening(",
        "async with listening(",
        "lease_spans_the_turn",
    ).also(
        TURN,
        "            await self._deliver(room, seat, session.live_id, news)",
        "            async with self.gateway.leased(seat):\n"
        "                session = await self.read(room, seat)\n"
        "                await self._deliver(room, seat, session.live_id, news)",
    ),
    mutant("takes_no_lease", GATEWAY, "if seat.remote:", "if False:", "lease_spans_the_turn"),
    mutant(
        "releases_only_on_success",
        GATEWAY,
        "        finally:\n",
        "        except GatewayError:\n            raise\n        else:\n",
        "lease_is_released[failure]",
    ),
    mutant(
        "never_releases",
        GATEWAY,
        "if lease is not None:",
        "if False:",
        "lease_is_released[reply]",
        "lease_is_released[deadline]",
    ),
    mutant(
        "releases_twice",
        GATEWAY,
        'await self.tidy("release", lease=lease)',
        'for _ in range(2): await self.tidy("release", lease=lease)',
        "lease_is_released",
    ),
    mutant(
        "fails_when_its_cleanup_does",
        GATEWAY,
        'log.warning("Could not clean up: %s", error)',
        "raise",
        "failed_cleanup_keeps_the_reply[release]",
        "failed_cleanup_keeps_the_reply[unsubscribe]",
    ),
    mutant("insists_on_a_lease", GATEWAY, "suppress(NoSuchMethod)", "suppress()", "works_without_leases"),
]

REPLIES = [
    mutant("ignores_pushes", ALARM, "self._pushed.set()", "pass", "push_wakes_the_poll[done]"),
    mutant(
        "looks_once_after_a_push", ALARM, "list(SECOND_LOOKS)", "[]", "push_wakes_the_poll[still-busy-once]"
    ),
    mutant(
        "takes_any_push_for_the_end",
        TURN,
        "if session.occupied:\n",
        "if alarm._soon and session.busy:\n                return None\n            if session.occupied:\n",
        "anothers_push_ends_no_turn",
    ),
    mutant("reports_a_pass_as_a_failure", TURN, 'else "passed"', 'else "failed"', "real_pass_is_silent"),
    mutant(
        "relies_on_pushes",
        ALARM,
        "else self._backstop",
        "else 60",
        "lost_push_falls_back_to_polling[push-lost]",
    ),
    mutant(
        "insists_on_pushes",
        ALARM,
        "suppress(GatewayError)",
        "suppress()",
        "lost_push_falls_back_to_polling[older-gateway]",
    ),
    mutant(
        "renews_only_while_blocked",
        TURN,
        "if session.occupied:\n",
        "if session.pending:\n",
        "busy_member_keeps_the_turn_open",
    ),
    mutant("knows_only_the_cap", TURN, "min(deadline, cap)", "cap", "unseen_member_ends_at_the_deadline"),
    mutant(
        "leaves_its_listener",
        ALARM,
        'await gateway.tidy("unsubscribe", subscription=subscription)',
        "pass",
        *(f"listeners_are_disposed[{case}]" for case in ("reply", "failure", "deadline")),
    ),
    mutant(
        "lets_a_nudged_pass_hide_the_answer",
        REPLY,
        "reversed(said)",
        "said[-1:]",
        "answer_beats_a_nudged_pass",
        "late_answer_beats_a_nudged_pass",
    ),
    mutant(
        "posts_the_first_of_two_answers",
        REPLY,
        "reversed(said)",
        "said",
        "last_answer_is_posted[two-answers]",
        "last_answer_is_posted[then-a-pass]",
    ),
    mutant(
        "posts_its_answers_backwards",
        REPLY,
        "next((text for text in reversed(said) if not is_pass(text)), None)",
        '" ".join(text for text in reversed(said) if not is_pass(text))',
        "last_answer_is_posted",
    ),
    mutant(
        "searches_the_whole_history",
        RECORD,
        "choose_reply(messages)",
        "choose_reply(session.messages)",
        "real_pass_is_silent",
        "late_pass_posts_nothing",
    ),
    mutant("knows_only_lower_case_passes", REPLY, ", re.IGNORECASE", "", "real_pass_is_silent[bare]"),
    mutant(
        "finds_a_pass_in_an_answer",
        REPLY,
        "_PASS.fullmatch(text.strip()) is not None",
        'not text or "pass" in text.lower()',
        "answer_that_mentions_a_pass_is_posted",
    ),
    mutant(
        "guesses_the_baseline",
        TURN,
        "            turn = OpenTurn(began=len(session.messages),",
        "            try:\n"
        "                began = len((await self.read(room, seat)).messages)\n"
        "            except GatewayError:\n"
        "                began = 0\n"
        "            turn = OpenTurn(began=began,",
        "failed_baseline_reposts_nothing",
    ),
    mutant(
        "abandons_the_turn_on_a_failed_poll",
        TURN,
        "                failure = error\n",
        "                await self._close(room, seat, None)\n                raise\n",
        "failed_poll_does_not_lose_the_reply",
    ),
    mutant(
        "goes_on_while_anyone_replies",
        ROOMS,
        "for _ in range(self._limits.rounds):",
        "while True:",
        "rounds_are_bounded",
    ),
]

QUESTIONS = [
    mutant(
        "renews_only_while_busy",
        TURN,
        "if session.occupied:\n",
        "if session.busy:\n",
        "blocked_member_keeps_the_turn_open[question]",
        "blocked_member_keeps_the_turn_open[approval]",
    ),
    mutant(
        "adds_a_card_for_each_poll",
        MIRROR,
        "self._cards[room_id, member] =",
        "self._cards[room_id, session.live_id] =",
        "question_is_mirrored_once",
    ),
    mutant(
        "keeps_a_withdrawn_question",
        MIRROR,
        "self._cards.pop((room_id, member), None)",
        "pass",
        "resolved_elsewhere_clears_the_mirror",
    ),
    mutant(
        "requires_the_question_field",
        SNAPSHOT,
        'result.get("question")',
        'result["question"]',
        "older_gateway_has_no_questions",
    ),
    mutant(
        "answers_with_a_prompt",
        GATEWAY,
        'self.call("answer", **address, question_id=ask.id, value=value)',
        'self.call("submit", live_id=live_id, text=value)',
        "answer_is_routed",
    ),
    mutant("dismisses_every_card", MIRROR, "if other != card", "if False", "answer_clears_only_its_question"),
    mutant(
        "answers_only_the_first",
        GATEWAY,
        "zip(pending.asks, values, strict=True)",
        "zip(pending.asks, values[:1])",
        "batch_is_answered_in_order",
    ),
    mutant(
        "mirrors_only_questions",
        SNAPSHOT,
        ' or _approval(result.get("approval"))',
        "",
        "approval_is_mirrored",
    ),
    mutant(
        "has_no_default_choices", SNAPSHOT, "or DEFAULT_CHOICES", "or ()", "approval_defaults_to_once_or_deny"
    ),
    mutant(
        "sends_an_approval_as_an_answer",
        GATEWAY,
        'self.call("approve", **address, choice=values[0])',
        'self.tidy("answer", **address, value=values[0])',
        "approval_is_routed",
    ),
    mutant(
        "prefers_the_approval",
        SNAPSHOT,
        '_questions(result.get("question")) or _approval(result.get("approval"))',
        '_approval(result.get("approval")) or _questions(result.get("question"))',
        "question_outranks_approval",
    ),
    mutant(
        "clears_every_rooms_questions",
        MIRROR,
        "if card.room_id != room_id",
        "if False",
        "disband_clears_only_its_questions",
    ),
    mutant(
        "polls_on_after_a_disband",
        TURN,
        "self.archive.require(room.id)",
        "pass",
        "disband_clears_only_its_questions",
    ),
]

LATE = [
    mutant(
        "loses_the_late_reply",
        TURN,
        '            return "late"',
        '            await self._close(room, seat, None)\n            return "late"',
        "late_reply_is_harvested[same-process]",
        "late_reply_is_harvested[after-a-restart]",
    ),
    mutant(
        "posts_the_late_reply_twice",
        TURN,
        "            await self._close(room, seat, session)\n",
        "            await self._close(room, seat, session)\n"
        "            async with self.archive.edit(room.id) as current:\n"
        "                current.seats[seat.member] = seat\n",
        "late_reply_is_harvested",
    ),
    mutant(
        "reports_lateness_as_a_failure", TURN, 'return "late"', 'return "failed"', "late_reply_is_harvested"
    ),
    mutant(
        "begins_a_turn_over_an_open_one",
        TURN,
        "seat.open_turn is not None or not news",
        "not news",
        "reply_between_two_reads_is_kept",
    ),
    mutant("has_no_cap", TURN, "min(deadline, cap)", "deadline", "late_reply_is_harvested[same-process]"),
    mutant(
        "stays_late_after_a_pass",
        RECORD,
        "        return reply\n",
        "        else:\n            seat.open_turn = turn\n        return reply\n",
        "late_pass_posts_nothing",
    ),
    mutant(
        "prompts_a_busy_member",
        TURN,
        "seat.open_turn is not None or not news",
        "not news",
        "busy_member_is_not_resubmitted",
    ).also(TURN, "if session.occupied:  #", "if False:  #"),
    mutant(
        "closes_then_posts",
        TURN,
        "            return current.close_turn(seat.member, session)",
        "            reply = current.close_turn(seat.member, session)\n"
        "            line = reply and current.log.pop()\n"
        "        async with self.archive.edit(room.id) as current:\n"
        "            current.log += [line] if line else []\n"
        "        return reply",
        "harvest_survives_a_crash",
    ),
    mutant(
        "waits_for_a_deleted_session",
        TURN,
        "session is None or not session.occupied",
        "session and not session.occupied",
        "deleted_late_session_frees_the_member",
    ),
    mutant(
        "disbands_only_in_memory",
        ARCHIVE,
        "await self._store.delete(PREFIX + room_id)",
        "pass",
        "record_survives_another_disband[idle]",
    ),
    mutant(
        "revives_a_disbanded_room",
        TURN,
        "self.archive.require(room.id)",
        "pass",
        "record_survives_another_disband[mid-turn]",
    ).also(
        TURN,
        "        async with self.archive.edit(room.id) as current:\n"
        "            return current.close_turn(seat.member, session)",
        "        reply = room.close_turn(seat.member, session)\n"
        "        await self.archive.save(room)\n"
        "        return reply",
    ),
]

MUTANTS = [*FINDING, *SUBMITTING, *REPLIES, *QUESTIONS, *LATE]
