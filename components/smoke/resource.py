from collections.abc import Sequence

import pulumi

from ..cluster import Cluster
from ..engine.resource import Engine
from ..job_run import JobComponent
from ..resources import Ready
from .args import SmokeTestArgs
from .objects import smoke_job


class SmokeTest(JobComponent):
    """Fails the update unless the endpoint answers. With `engine`, asks after each change of it."""

    model: pulumi.Output[str]
    """The id that answered."""
    answer: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        args: SmokeTestArgs,
        cluster: Cluster,
        engine: Engine | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        after = [*after, *([engine.ready] if engine else [])]
        super().__init__("SmokeTest", name, cluster, after, opts)
        run = self._run("job", smoke_job(args), engine.generation if engine else "")
        result = run.results.apply(lambda results: results[0] if results else {})
        self.model = result.apply(lambda fields: fields.get("model", ""))
        self.answer = result.apply(lambda fields: fields.get("answer", ""))
        self.ready = run.ready
        self.register_outputs({"model": self.model, "answer": self.answer})
