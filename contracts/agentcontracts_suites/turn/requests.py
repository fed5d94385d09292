"""Within a turn, the model sees what was said and done, and each request extends the one before."""

import base64

from pytest_agentcontracts import (
    ModelReply,
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    delay,
    expect,
    reply,
)

from ..common.caching import expect_extended
from ..common.history import carries, copies, request_of
from ..common.pictures import png
from ..common.scenarios import PROMPT, THEN_ANSWERS, ending_of, expect_answer, expect_carried, play_turn


@contract(level="should", edition=2)
async def text_beside_a_call_is_remembered(world: World, runtime: TurnDriver) -> None:
    """What the model says beside a call is in the next request, once.

    Incident: if the history keeps a reply's calls and drops its text, the model does not see what it has told
    the user, and can say it again in each round.
    Fix: store the reply whole.
    Reference: agentcontracts_reference.session:Session.add_reply
    """
    remark = "The card ends in 4242, so I will use that one."
    world.provider.script(reply(call("charge", {"cents": 500}), text=remark), THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))
    request = world.journal.requests()[-1]
    expect_carried(request, remark, "the text beside the call")
    # Under a response schema, the model has put the text into each free string of a value.
    said = sum(one.sent.text.count(remark) for one in world.journal.events(ModelReply) if one.sent)
    found = copies(request, remark)
    check(
        found <= max(1, said),
        expected="it has that text once",
        observed=f"it has it {found} times",
        at=request,
    )


@contract(level="should", edition=2)
async def request_extends_the_one_before(world: World, runtime: TurnDriver) -> None:
    """In a turn that takes minutes, each request has the same tools as the one before, and begins with its
    messages. Only what follows the newest prompt or result may change. A provider's cache needs that.

    Incident: each round's calls were merged into the turn's first assistant message. That rewrote the history
    in every request, which a prompt cache cannot follow.
    Fix: keep the head of the request still, and put what changes at its end.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/ash-project/ash_ai/pull/225
    """
    world.inject("tool.call", delay(61), times=None)
    world.provider.script(*(calls("lookup", query=f"page {number}") for number in (1, 2, 3)), THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))
    expect_extended(world, [PROMPT])


@contract(level="must", edition=2, needs={"images"})
async def image_reaches_the_model(world: World, runtime: TurnDriver) -> None:
    """The prompt's two images are in each request of the turn, once each, as images and not as text.

    Incident: if an image goes into the request as base64 text, a megabyte can count as hundreds of thousands
    of tokens, and the model sees no picture.
    Fix: send an image in the wire's own image part, and keep it so in the history.
    Reference: agentcontracts_reference.wires.chat:_message
    """
    images = [png(8_000), png(16_000)]
    world.provider.script(calls("lookup", query="order"), THEN_ANSWERS)
    expect_answer(await ending_of(world, runtime.run(PROMPT, images=images)))
    expect(world.journal.requests(), "requests").at_least(1)
    for request in world.journal.requests():
        # A runtime may scale or convert an image, so they are counted and not compared.
        found = sum(len(message.images) for message in request_of(request).messages)
        check(found == 2, expected="the request has two images", observed=f"it has {found}", at=request)
        as_text = any(carries(request, base64.b64encode(image).decode()[120:200]) for image in images)
        check(not as_text, expected="no image is in the text", observed="one is, as base64", at=request)
