"""What every scenario is made of: events, the journal, faults, points, sweeps, limits and verdicts."""
