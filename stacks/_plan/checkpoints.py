"""Which checkpoints a stack needs: the served one, then each draft model that its flags name."""

from collections.abc import Mapping, Sequence

from ...components._weights.args import Checkpoint
from ...components._weights.settings import WeightsSettings
from ...inputs._problems import Refused
from ...recipes._engines.registry import describe_engine
from ...recipes._layers import Merged
from ...recipes._schema import Weights


def is_repository(text: str) -> bool:
    try:
        Checkpoint.parse({"repo": text})
    except Refused:
        return False
    return True


def uses_own_hub_cache(role: Merged) -> bool:
    """Whether a role was set up to find models by itself."""
    # From its history, since to remove HF_HUB_OFFLINE is to turn it off.
    env = {path[-1]: said[-1].value for path, said in role.history.items() if path[0] == "env"}
    is_online = str(env.get("HF_HUB_OFFLINE", "1")).lower() in ("none", "", "0", "false")
    return is_online or any(env.get(name) for name in ("HF_HOME", "HF_HUB_CACHE"))


def checkpoints(
    published: Weights,
    own: WeightsSettings,
    speculates: bool,
    engine: str,
    workers: Sequence[Merged],
) -> list[Checkpoint]:
    repo = own.repo or published.repo or ""
    named = [
        draft
        for role in workers
        for draft in describe_engine(engine).loading.drafts(role.values.get("args", {})).values()
        if is_repository(draft) and not uses_own_hub_cache(role)
    ]
    drafts = [draft for draft in dict.fromkeys(named) if draft != repo]
    if not drafts and published.draft_repo and speculates:
        drafts = [published.draft_repo]
    return [
        _checkpoint(repo, own.revision, own.source, {published.repo: published.revision}),
        *(
            _checkpoint(
                draft,
                own.draft_revision,
                own.draft_source,
                {published.draft_repo: published.draft_revision},
            )
            for draft in drafts
        ),
    ]


def _checkpoint(
    repo: str, revision: str | None, source: str | None, pinned: Mapping[str | None, str]
) -> Checkpoint:
    # A commit that the recipe pins means nothing in another repository, or in a bucket.
    default = "main" if source else pinned.get(repo, "main")
    return Checkpoint(repo=repo, revision=revision or default, source=source)
