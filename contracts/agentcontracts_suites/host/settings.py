"""The configuration that a contract gives the host."""

from pytest_agentcontracts import Context, Fake, operation

from .vocabulary import HostSettings


class Settings(Fake):
    """A contract sets `values`, and the adapter reads them with `self.world.settings.read()`."""

    name = "settings"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.values = HostSettings()

    @operation(point=False)
    async def read(self) -> HostSettings:
        """Call it in `setup`: a contract changes nothing after that."""
        return self.values
