from .._arguments import StackFile


def stage(file: StackFile) -> None:
    """Upload a CoreWeave stack's weights from this host. Needs no Pulumi, and no disk.

    Tokens come from CW_API_TOKEN and HF_TOKEN. A rerun sends only what is missing.
    """
    from ...operations._stage import stage_weights

    print(stage_weights(file))
