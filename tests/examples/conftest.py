import sys
from pathlib import Path

# The benchmarks are scripts that import their siblings, and the tests use them as they are.
sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
