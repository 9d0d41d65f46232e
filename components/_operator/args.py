"""Which chart to install, and with which values."""

from typing import Any

from pydantic import Field, JsonValue

from ...inputs._model import Model
from ...inputs._problems import Refused, suggest
from ...inputs._values import DnsLabel, ExactText
from ...recipes._catalogue import Catalogue
from ...recipes._layers import merge_values
from ...recipes._schema import OperatorChart
from .._base.images import Images
from .images import mirror_values


class OperatorSettings(Model):
    """One entry of the `operators` key of stack config."""

    install: bool = Field(
        default=True, description="False uses the one that the cluster already has."
    )
    retain: bool = Field(
        default=True, description="False uninstalls it with the stack, whatever else uses it."
    )
    chart: str | None = Field(
        default=None, description="An oci:// or https:// address, or a folder."
    )
    namespace: DnsLabel | None = Field(default=None, description="By default, the chart's own.")
    version: ExactText | None = Field(default=None, description="The chart's version.")
    values: dict[str, JsonValue] = Field(default={}, description="Helm values, merged into ours.")


class OperatorArgs(OperatorChart):
    retain: bool = True

    @classmethod
    def published(cls, name: str, **settings: Any) -> "OperatorArgs":
        """`infera`, `dynamo`, `dra` or `lws`, with any `chart`, `version`, `values`, `retain`."""
        known = Catalogue.load().operators
        if name not in known:
            raise Refused.because("operator", f"{name!r} is not known. {suggest(name, known)}")
        return operator_args(known[name], {}, OperatorSettings.parse(settings), Images())


def operator_args(
    chart: OperatorChart, needed: dict[str, Any], settings: OperatorSettings, images: Images
) -> OperatorArgs:
    """The published chart, with the values that the target needs and then the user's."""
    mirrored = mirror_values(chart, merge_values(chart.values, needed, settings.values), images)
    changes: dict[str, Any] = {
        "values": merge_values(chart.values, needed, mirrored, settings.values),
        "version": settings.version or chart.version,
        "oldest_version": None if settings.version else chart.oldest_version,
        "namespace": settings.namespace or chart.namespace,
        "retain": settings.retain,
    }
    name = chart.chart.rpartition("/")[2]
    if settings.chart:
        changes |= {"chart": settings.chart, "repository": None}
    elif images.charts and images.charts.startswith("oci://"):
        changes |= {"chart": f"{images.charts.rstrip('/')}/{name}", "repository": None}
    elif images.charts:
        changes |= {"chart": name, "repository": images.charts}
    return OperatorArgs.model_validate(chart.model_dump() | changes)
