from typing import Annotated

from pydantic import Field

from ....inputs._model import Model
from ....inputs._quantities import Size
from ....inputs._values import ObjectName, Text, Url, matching
from ....recipes._roles import Env
from ..._base.jobs import JobSettings
from ..._engine.args import EngineArgs

FileName = Annotated[
    Text, matching(r"[A-Za-z0-9][-A-Za-z0-9_./]*", "a file's name, as NGC lists it")
]
NodeAddress = Annotated[
    Text, matching(r"[A-Za-z0-9:][-A-Za-z0-9.:]*", "an IP address or a host name")
]
NgcResource = Annotated[str, matching(r"[-\w.]+/[-\w.]+/[-\w.]+:[-\w.]+", "org/team/name:version")]


class NimSettings(Model):
    """The `nim` key of stack config."""

    tuning_files: list[FileName] = Field(
        default=[], max_length=64, description="One per node, head first. Required on h20-3e."
    )
    env: Env = Field(
        default={}, description="The -e settings in the tuning file's header. Required on b300."
    )
    config_map: ObjectName | None = Field(
        default=None, description="Your own ConfigMap of tuning files, in place of NGC."
    )
    primary_address: NodeAddress | None = Field(
        default=None, description="The head's fabric address. It runs on `workers.nodes[0]`."
    )
    api_key_secret: ObjectName | None = Field(
        default=None, description="A Secret with the key NGC_API_KEY, in place of `ngcApiKey`."
    )
    org: Annotated[Text, matching(r"[-\w.]+", "an NGC organization's name")] | None = Field(
        default=None, description="Your NGC organization, for a key that does not start nvapi-."
    )
    mirror: Url | None = Field(default=None, description="An address to use in place of NGC's API.")
    shared_memory: Size = Field(
        default="32Gi", description="/dev/shm. The default is the one published for h20-3e."
    )


class NimArgs(EngineArgs, NimSettings):
    resource: NgcResource
    multi_node: bool = False
    has_api_key: bool = Field(default=False, description="Whether the component is given a key.")
    jobs: JobSettings = JobSettings()
