"""Hosts with one mistake each in what they offer their clients: capabilities, uploads and receipts."""

from mutants import Mutant

CONNECTIONS = "host/connections.py"
CUSTODY = "host/custody.py"
DISPATCHER = "host/dispatcher.py"
HOST = "host/host.py"
LEDGER = "host/ledger.py"
PROMPT = "host/prompt.py"
QUOTA = "host/quota.py"
RUN = "host/run.py"
SESSION = "host/session.py"
UPLOADS = "host/uploads.py"


def mutant(name, file, old, new, *contracts):
    return Mutant(name, file, old=old, new=new, catches=[f"host.{contract}" for contract in contracts])


CAPABILITIES = [
    mutant(
        "replay_waits_for_the_hello",
        CONNECTIONS,
        "        self.grant(name, capabilities)\n",
        "        self.require(name)\n",
        "replay_capabilities_apply_at_once",
    ),
    mutant(
        "hello_replaces_the_capabilities",
        CONNECTIONS,
        ".capabilities.update(capabilities)",
        ".capabilities = set(capabilities)",
        "capabilities_only_grow",
    ),
    mutant(
        "sends_every_event_to_everyone",
        CONNECTIONS,
        "if connection.may_see(event):",
        "if True:",
        "gated_events_need_the_capability",
    ),
    mutant(
        "late_capabilities_reopen_a_connection",
        CONNECTIONS,
        "        self.require(name)\n",
        "        if name not in self._open:\n            self.open(name)\n",
        "closed_connection_stays_closed",
    ),
    mutant(
        "one_proof_is_enough_for_uploads",
        HOST,
        "transport.reports_closes and engine",
        "transport.reports_closes or engine",
        "uploads_need_ownership_proof",
    ),
]

STAGING = [
    mutant(
        "cuts_an_image_to_one_frame",
        UPLOADS,
        "bytes(upload.data))",
        "bytes(upload.data[: 256 * 1024]))",
        "large_image_arrives_intact",
    ),
    mutant(
        "drops_inline_images",
        HOST,
        "[*request.inline, *staged]",
        "staged",
        "inline_images_arrive_intact",
    ),
    mutant(
        "trusts_the_declared_hash",
        UPLOADS,
        "if hashlib.sha256(upload.data).hexdigest() != upload.sha256.lower():",
        "if False:",
        "bad_upload_is_refused",
    ),
    mutant(
        "redeems_an_unfinished_upload",
        UPLOADS,
        "if not self._find(owner, upload_id).finished:",
        "if not self._find(owner, upload_id):",
        "bad_upload_is_refused",
    ),
    mutant(
        "weighs_each_upload_alone",
        QUOTA,
        "quota.in_use + size > quota.limit",
        "size > quota.limit",
        "quota_is_enforced",
    ),
    mutant(
        "anyone_may_redeem",
        UPLOADS,
        "if upload is None or upload.owner != owner:",
        "if upload is None:",
        "upload_belongs_to_its_connection",
    ),
    mutant(
        "redeeming_leaves_the_upload_staged",
        UPLOADS,
        "uploads = [self._take(upload_id) for",
        "uploads = [self._open[upload_id] for",
        "upload_is_one_shot",
        "abandoned_upload_expires",
    ),
    mutant(
        "redeems_before_validating",
        HOST,
        "        staged, charges = self._uploads.redeem(connection, request.uploads)\n",
        "        staged, charges = self._uploads.redeem(connection, request.uploads)\n"
        "        self._validate(request)\n",
        "rejected_prompt_keeps_the_upload",
    ).also(HOST, "        self._validate(request)\n        await", "        await"),
    mutant(
        "uploads_outlive_their_connection",
        HOST,
        "        self._uploads.drop_owned_by(connection)\n",
        "",
        "disconnect_drops_unredeemed_uploads",
    ),
    mutant(
        "redeems_one_by_one",
        UPLOADS,
        'is not finished.")\n        uploads = [self._take(upload_id) for upload_id in upload_ids]\n',
        'is not finished.")\n            uploads.append(self._take(upload_id))\n',
        "several_images_redeem_together",
    ).also(UPLOADS, 'or none."""\n', 'or none."""\n        uploads = []\n'),
    mutant(
        "finishing_ends_the_lease",
        UPLOADS,
        "        upload.finished = True\n",
        "        upload.finished = True\n        upload.expiry.cancel()\n",
        "abandoned_upload_expires",
    ),
    mutant(
        "the_first_chunk_starts_the_lease",
        UPLOADS,
        "        return upload_id\n",
        "        self._open[upload_id].expiry.cancel()\n        return upload_id\n",
        "abandoned_upload_expires[only-begun]",
    ),
    mutant(
        "refuses_a_last_chunk_of_one_byte",
        UPLOADS,
        "0 < len(chunk)",
        "1 < len(chunk)",
        "large_image_arrives_intact",
    ),
    mutant(
        "a_chunk_out_of_order_is_an_internal_error",
        UPLOADS,
        'Refused("invalid_input", f"The next',
        'AssertionError(f"The next',
        "bad_upload_is_refused[chunk-skipped]",
    ),
    mutant(
        "takes_chunks_past_the_declared_size",
        UPLOADS,
        "upload.size - offset",
        "upload.size",
        "declared_size_cannot_cheat_the_quota[overrun]",
    ),
    mutant(
        "takes_a_negative_size",
        UPLOADS,
        "0 < size <=",
        "size <=",
        "declared_size_cannot_cheat_the_quota[negative-size]",
    ),
]

REFERENCES = [
    mutant(
        "checks_the_uploads_before_the_reference",
        HOST,
        "        await self._session.refuse_repeat(request.reference)\n",
        "        for upload in request.uploads:\n"
        "            self._uploads._find(connection, upload)\n"
        "        await self._session.refuse_repeat(request.reference)\n",
        "repeated_reference_conflicts",
    ),
    mutant(
        "conflicts_before_the_first_receipt",
        SESSION,
        "if receipt is None:",
        "if True:",
        "repeated_reference_conflicts",
    ),
    mutant(
        "forgets_references_in_a_restart",
        SESSION,
        "if record.reference is not None:",
        "if False:",
        "repeated_reference_conflicts",
    ),
    mutant(
        "finds_the_latest_prompt_for_any_reference",
        SESSION,
        "self.result(self._references[reference])",
        "self.result([*self._references.values()][-1])",
        "result_is_found_by_reference",
    ),
    mutant(
        "gives_the_receipt_before_the_write",
        SESSION,
        "return await self._await_acceptance_write(prompt)",
        "return None",
        "receipt_follows_the_durable_write",
    ),
    mutant(
        "gives_a_receipt_although_the_write_failed",
        SESSION,
        "if prompt.id in self._ledger.landed:",
        "if True:",
        "receipt_follows_the_durable_write",
    ),
    mutant(
        "a_restart_keeps_references_but_not_their_prompts",
        SESSION,
        "[record.reference] = record.prompt",
        '[record.reference] = ""',
        "result_is_found_by_reference",
    ),
    mutant(
        "runs_a_prompt_that_it_refused",
        SESSION,
        '        self._dispatcher.withdraw(prompt, "unrecorded")\n',
        "",
        "receipt_follows_the_durable_write[write-fails]",
    ),
]

MUTANTS = [*CAPABILITIES, *STAGING, *REFERENCES]
