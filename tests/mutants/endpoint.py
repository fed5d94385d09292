"""Mistakes between the reference service and its clients."""

from . import Mutant

MUTANTS = [
    Mutant(
        "goes_on_after_a_disconnect",
        "service/app.py",
        old="        if not self._detached:\n",
        new="        if False:\n",
        catches=["endpoint.disconnect_stops_the_run"],
    ),
    Mutant(
        "drops_a_detached_run",
        "service/app.py",
        old="        if not self._detached:\n",
        new="        if True:\n",
        catches=["endpoint.detached_run_keeps_its_answer"],
    ),
    Mutant(
        "loads_a_conversation_by_its_id_alone",
        "service/app.py",
        old="""f"{asked['user']}/{asked['conversation']}\"""",
        new='asked["conversation"]',
        catches=["endpoint.conversation_belongs_to_its_user"],
    ),
]
