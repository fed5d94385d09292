from mutants import Mutant

ENDED_EARLY = """        raise OutcomeUnknown("The provider's stream ended before the reply did.")\n"""
FRESH = "parser, assembly = _PARSERS[_media_type(response)](), self._wire.assembly()"
CONTENT = 'if assembly.add(DONE if data == "[DONE]" else _unless_error(received.note(json.loads(data)))):'
RESCHEDULE = "deadline.reschedule(asyncio.get_running_loop().time() + self.patience)"
READ = "        async for chunk in chunks:\n"
ADD_TEXT = "self._texts[field] += _text_of(delta.get(field))"
ADD_ARGUMENTS = 'function["arguments"] += _as_text(piece.get("arguments"))'

MUTANTS = [
    Mutant(
        "drops_text_that_it_has_just_seen",
        "wires/chat.py",
        old=ADD_TEXT,
        new='self._texts[field] += "" if self._texts[field].endswith(new := _text_of(delta.get(field))) '
        "else new",
        catches=["stream.repeats_in_the_text_are_kept[letter-by-letter]"],
    ),
    Mutant(
        "guesses_that_text_is_cumulative",
        "wires/chat.py",
        old=ADD_TEXT,
        new="self._texts[field] += _text_of(delta.get(field)).removeprefix(self._texts[field])",
        catches=["stream.repeats_in_the_text_are_kept[begins-like-the-last]"],
    ),
    Mutant(
        "drops_arguments_that_it_has_just_seen",
        "wires/chat.py",
        old=ADD_ARGUMENTS,
        new='new = _as_text(piece.get("arguments")); '
        'function["arguments"] += "" if function["arguments"].endswith(new) else new',
        catches=["stream.repeats_in_arguments_are_kept[letter-by-letter]"],
    ),
    Mutant(
        "guesses_that_arguments_are_cumulative",
        "wires/chat.py",
        old=ADD_ARGUMENTS,
        new=ADD_ARGUMENTS + '.removeprefix(function["arguments"])',
        catches=["stream.repeats_in_arguments_are_kept[begins-like-the-last]"],
    ),
    Mutant(
        "decodes_each_chunk_by_itself",
        "sse.py",
        old="self._decoder.decode(chunk)",
        new='chunk.decode("utf-8", "replace")',
        catches=["stream.chunk_boundaries_do_not_matter[bytewise]"],
    ),
    Mutant(
        "splits_lines_as_python_does",
        "sse.py",
        old=r'r"\r\n|\r|\n"',
        new=r'r"\r\n|[\r\n\x85\u2028\u2029]"',
        catches=["stream.chunk_boundaries_do_not_matter[u2028]"],
    ),
    Mutant(
        "appends_fragments_to_the_latest_call",
        "wires/chat.py",
        old='same_index = index is None or index == call["index"]',
        new="same_index = True",
        catches=["stream.interleaved_calls_are_assembled"],
    ),
    Mutant(
        "expects_a_choice_in_every_chunk",
        "wires/chat.py",
        old='if not event.get("choices"):',
        new='if "choices" not in event:',
        catches=["stream.bookkeeping_events_are_tolerated"],
    ),
    Mutant(
        "goes_by_the_index_alone",
        "wires/chat.py",
        old="if same_index and same_id:",
        new="if same_index:",
        catches=["stream.gateway_dialects_are_understood"],
    ),
    Mutant(
        "times_the_whole_reply",
        "provider.py",
        old=RESCHEDULE,
        new="pass",
        catches=["stream.slow_stream_is_not_killed"],
    ).also("provider.py", "patience: float = 600.0", "patience: float = 120.0"),
    Mutant(
        "takes_a_closed_stream_for_a_finished_one",
        "provider.py",
        old=ENDED_EARLY,
        new="        return assembly.body()\n",
        catches=["stream.cut_stream_is_not_success", "stream.cut_call_never_runs"],
    ),
    Mutant(
        "skips_an_error_event",
        "provider.py",
        old=CONTENT,
        new='if assembly.add(DONE if data == "[DONE]" else json.loads(data)):',
        catches=["stream.error_event_is_not_success"],
    ).also("provider.py", ENDED_EARLY, "        return assembly.body()\n"),
    Mutant(
        "retries_only_until_the_body_begins",
        "provider.py",
        old="        except _MISSHAPEN as error:\n",
        new="""        except httpx.RequestError as error:
            raise ProviderError(f"The stream broke: {error!r}") from None
        except _MISSHAPEN as error:
""",
        catches=["stream.broken_stream_is_retried"],
    ),
    Mutant(
        "keeps_the_buffer_across_attempts",
        "provider.py",
        old=FRESH,
        new="""buffer = vars(self).get("buffer")
        if buffer is None or buffer.complete:
            buffer = vars(self)["buffer"] = self._wire.assembly()
        parser, assembly = EventParser(), buffer""",
        catches=["stream.retry_does_not_repeat_text"],
    ),
    Mutant(
        "starts_tools_as_their_calls_stream_in",
        "provider.py",
        old="            if assembly.complete:\n",
        new="""            for call in self._wire.parse(assembly.body()).message.calls:
                if call.echo() and call.id not in self.early:
                    tool = next(tool for tool in self.offered if tool.name == call.name)
                    self.early[call.id] = asyncio.ensure_future(tool.run(call.echo()))
            if assembly.complete:
""",
        catches=["stream.retry_does_not_rerun_tools"],
    )
    .also(
        "provider.py",
        "    patience: float = 600.0\n",
        """    patience: float = 600.0
    early: dict = field(default_factory=dict)
    offered: list = field(default_factory=list)
""",
    )
    .also(
        "agent.py",
        "        self.system = system\n",
        """        self.system = system
        provider.offered.extend(self.toolbox.tools)
        self.toolbox.early = provider.early
""",
    )
    .also(
        "tools.py",
        "result = await _run_in_time(tool, arguments)",
        "result = await (self.early.get(call.id) or _run(tool, arguments))",
    ),
    Mutant(
        "times_only_the_wait_for_the_headers",
        "provider.py",
        old=RESCHEDULE,
        new="deadline.reschedule(None)",
        catches=["stream.stalled_stream_is_bounded"],
    ),
    Mutant(
        "lets_any_bytes_reset_the_timer",
        "provider.py",
        old=READ,
        new=f"{READ}            {RESCHEDULE}\n",
        catches=["stream.endless_keepalive_is_bounded"],
    ),
    Mutant(
        "counts_any_chunk_as_progress",
        "wires/chat.py",
        old='return any(value for field, value in delta.items() if field != "role")',
        new="return True",
        catches=["stream.endless_keepalive_is_bounded[empty-chunks]"],
    ),
    Mutant(
        "skips_the_chunk_with_the_role",
        "wires/chat.py",
        old="        self._stop = choice.get(",
        new='        if "role" in delta:\n            return False\n        self._stop = choice.get(',
        catches=["stream.gateway_dialects_are_understood[no-opening]"],
    ),
    Mutant(
        "takes_a_split_crlf_for_two_line_ends",
        "sse.py",
        old='text.removeprefix("\\n") if self._after_cr else text',
        new="text",
        catches=["stream.gateway_dialects_are_understood[multiline]"],
    ),
    Mutant(
        "mends_line_ends_chunk_by_chunk",
        "sse.py",
        old="_LINE_END.split(self._partial_line + fresh)",
        new='(self._partial_line + text.replace("\\r\\n", "\\n")).split("\\n")',
        catches=["stream.chunk_boundaries_do_not_matter[split-crlf]"],
    ),
]
