"""From a contract or a generated schedule to a verdict."""
