"""A scenario's side of the guard: it closes the bypasses, and writes what was refused into the journal."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._clock.managed import MUTEX
from .._clock.patching import patched
from .._guard.refusals import Reader
from .._http.origins import redirected
from .._runtimes.child.children import GUARD
from .._runtimes.child.confinement import confined
from .._runtimes.service.driver import serves_a_command
from .._services.upstreams.bypasses import Bypasses, is_here
from .._wires.registry import sdk_variables
from .rig import Rig


@contextlib.contextmanager
def guarded(rig: Rig) -> Iterator[None]:
    core, driver, log = rig.core, rig.launcher.driver, Reader(GUARD.log)
    bypasses = Bypasses(rig.profile.upstreams, sdk_variables(), serves_a_command(driver))

    def note_refusals() -> None:
        with MUTEX:
            news = log.news()
        for one in news:
            core.note("network.refused", str(one) if is_here(one) else one.host, host=one.host)
            if core.verdict_at is None and (bypass := bypasses.taken_by(one)):
                core.abort(bypass)

    GUARD.close(bypasses.closed())
    rig.loopback.on_refused = GUARD.record
    with (
        confined(rig.variables, GUARD.record),
        redirected(rig.origin_variables),
        patched([(core, "before_event", note_refusals)]),
    ):
        yield
