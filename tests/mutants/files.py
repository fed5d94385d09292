from mutants import Mutant

CRASH, FULL = "session.crash_in_a_write_costs_no_history", "session.full_disk_costs_no_history"

MUTANTS = [
    Mutant("rewrites_a_file_in_place", "folder.py", '.with_suffix(".draft")', "", catches=[CRASH]),
    Mutant(
        "deletes_a_file_before_it_renames_the_new_one",
        "folder.py",
        "        draft.replace(",
        "        await self.delete(key)\n        draft.rename(",
        catches=[CRASH],
    ),
    Mutant(
        "ignores_a_short_write",
        "folder.py",
        'draft.open("wb")',
        'draft.open("wb", buffering=0)',
        catches=[FULL],
    ),
]
