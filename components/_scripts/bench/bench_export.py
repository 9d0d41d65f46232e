"""The figures of one run, read from AIPerf's export."""

import json
from pathlib import Path
from typing import Any

from ..job_io import Fatal

EXPORT = "profile_export_aiperf.json"

_CAUSES_SHOWN = 3
_CAUSE_LENGTH = 160


def read_export(folder: Path) -> dict[str, Any]:
    """Small enough for a termination message. Raises `Fatal` where nothing was answered."""
    try:
        export = json.loads((folder / EXPORT).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise Fatal(f"AIPerf left no readable {EXPORT}: {error}") from None

    def figure(metric: str, statistic: str, unit: str) -> float | None:
        entry = export.get(metric) or {}
        if entry and entry.get("unit") != unit:
            raise Fatal(f"AIPerf gives {metric} in {entry.get('unit')}, and not in {unit}.")
        return entry.get(statistic)

    causes = _causes(export)
    answered = int(figure("request_count", "avg", "requests") or 0)
    if not answered:
        raise Fatal(f"No request was answered. {'; '.join(causes)}")
    per_user = "output_token_throughput_per_user"
    return {
        "requests": answered,
        "errors": sum(entry["count"] for entry in export.get("error_summary") or []),
        "errorCauses": causes,
        "seconds": figure("benchmark_duration", "avg", "sec"),
        "tokensPerSecond": figure("output_token_throughput", "avg", "tokens/sec"),
        "userTokensPerSecond": figure(per_user, "p50", "tokens/sec/user"),
        "meanUserTokensPerSecond": figure(per_user, "avg", "tokens/sec/user"),
        "ttftMs": figure("time_to_first_token", "p50", "ms"),
        "p99TtftMs": figure("time_to_first_token", "p99", "ms"),
        "meanInputTokens": figure("input_sequence_length", "avg", "tokens"),
        "meanOutputTokens": figure("output_sequence_length", "avg", "tokens"),
        "invalid": _invalid(export),
    }


def _causes(export: dict[str, Any]) -> list[str]:
    commonest = sorted(export.get("error_summary") or [], key=lambda entry: -entry["count"])
    causes = []
    for entry in commonest[:_CAUSES_SHOWN]:
        error = entry["error_details"]
        text = f"{entry['count']} x {error.get('code') or error.get('type')}: {error['message']}"
        # Escaped, a character outside ASCII would take up to twelve bytes of the message.
        causes.append(" ".join(text.split()).encode("ascii", "replace").decode()[:_CAUSE_LENGTH])
    return causes


def _invalid(export: dict[str, Any]) -> str | None:
    """Why AIPerf itself does not stand by the run."""
    verdict = export.get("metadata") or {}
    if verdict.get("submission_valid") is False:
        reasons = ", ".join(verdict.get("submission_invalid_reasons") or ["no reason given"])
        return f"AIPerf marks the run invalid: {reasons}"[:_CAUSE_LENGTH]
    return "AIPerf was cancelled before the end" if export.get("was_cancelled") else None
