"""Each scenario runs in a process of its own, so that nothing of one reaches another, or outlives the run.

pytest's process never runs a runtime's code. It starts a *template*: a new interpreter that imports the
adapter, with the clock's stand-ins and the fake provider's variables already in place. For each scenario the
template forks a *worker*, which holds the world, the contract and the runtime, reports its verdict as plain
data, and is killed with all that it has started. Where a fork would not be as good as a fresh start (see
``Import.obstacle``), a worker imports the adapter for itself.

A crash has to lose what a real one loses, and no process can do that to itself. So a scenario that crashes
its runtime is played *apart*: each incarnation is one more worker, and a crash is SIGKILL. That is slower, so
a scenario begins in one process, and is started again apart if it comes to a crash.
"""
