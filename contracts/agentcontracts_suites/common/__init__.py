"""What several suites share. It holds no contract, and imports no suite."""
