"""The reference runtime's drivers: `--agent-runtime reference`. They translate, and decide nothing."""

from .hold import ReferenceHold
from .host import ReferenceHost
from .host_core import ReferenceHostCore
from .launch import ReferenceLaunch
from .messages import (
    ReferenceChannel,
    ReferenceChannelPostgres,
    ReferenceChannelReplicas,
    ReferencePausing,
    ReferencePausingPostgres,
    ReferencePausingReplicas,
    ReferenceTelegram,
)
from .replicas import ReferenceJobs, ReferencePostgres, ReferenceReplicas
from .rooms import ReferenceRooms
from .servers import ReferenceMcpHttp, ReferenceMcpStdio
from .service import (
    ReferenceAgUi,
    ReferenceAgUiAttached,
    ReferenceAgUiPausing,
    ReferenceDetached,
    ReferenceOpenAI,
    ReferenceService,
    ReferenceVercelUi,
    ReferenceVercelUiPausing,
    ReferenceVercelUiResumed,
)
from .turn import (
    ReferenceAnthropic,
    ReferenceBedrock,
    ReferenceChat,
    ReferenceFallback,
    ReferenceGemini,
    ReferenceResponses,
    ReferenceWhole,
)
from .verbs import ReferenceVerbs

MAIN: list[type] = [
    ReferenceChat,
    ReferenceHold,
    ReferenceLaunch,
    ReferenceVerbs,
    ReferenceRooms,
    ReferenceHostCore,
    ReferenceHost,
]
WIRES: list[type] = [
    ReferenceResponses,
    ReferenceAnthropic,
    ReferenceGemini,
    ReferenceBedrock,
    ReferenceWhole,
    ReferenceFallback,
]
DRIVERS = [*MAIN, *WIRES]
SERVICES: list[type] = [ReferenceService, ReferenceDetached]
PROTOCOLS: list[type] = [
    ReferenceAgUi,
    ReferenceVercelUi,
    ReferenceOpenAI,
    ReferenceAgUiAttached,
    ReferenceVercelUiResumed,
]
REPLICATED: list[type] = [ReferenceReplicas, ReferenceJobs]
ON_POSTGRES: list[type] = [ReferencePostgres, ReferencePausingPostgres, ReferenceChannelPostgres]
MESSAGING: list[type] = [
    ReferencePausing,
    ReferenceChannel,
    ReferenceTelegram,
    ReferenceAgUiPausing,
    ReferenceVercelUiPausing,
    ReferencePausingReplicas,
    ReferenceChannelReplicas,
]
MCP_CLIENTS: list[type] = [ReferenceMcpHttp, ReferenceMcpStdio]
