"""Generated scenarios, judged by a suite's standing invariants."""
