"""Stack config that the selected Kubernetes platform cannot use."""

from typing import Any

from ....components._engine.platform import Platform
from ....components._platforms.registry import PLATFORMS
from ....inputs._problems import Problem, suggest
from ....recipes._engines.flags import FlagList
from ..recipe import Recipe

_HOSTED_KEYS = ("coreweave",)


def unsupported_keys(recipe: Recipe, platform: Platform[Any]) -> list[Problem]:
    given = recipe.settings.given()
    foreign = {key for other in PLATFORMS.values() for key in other.config_keys} | {*_HOSTED_KEYS}
    if not platform.has_frontend:
        foreign.add("frontend")
    problems = [
        Problem(key, f"the platform {platform.name} cannot use it. Remove the key.")
        for key in given
        if key in foreign and key not in platform.config_keys
    ]
    for section in ("workers", "prefill", "decode", "frontend"):
        role = given.get(section, {})
        flags = recipe.flag_list("frontend" if section == "frontend" else "worker")
        problems += _role_problems(section, role, platform)
        problems += _derived_flag_problems(section, role.get("args", {}), flags, platform)
    if platform.engines and recipe.target.engine not in platform.engines:
        advice = f"cannot run {recipe.target.engine}. Use one of: {', '.join(platform.engines)}."
        problems.append(Problem("engine", f"the platform {platform.name} {advice}"))
    known = recipe.catalogue.operators
    problems += [
        Problem(f"operators.{name}", f"unknown operator. {suggest(name, known)}")
        for name in recipe.settings.operators
        if name not in known
    ]
    return problems


def _role_problems(section: str, role: dict[str, Any], platform: Platform[Any]) -> list[Problem]:
    paths = [*role, *(f"rdma.{key}" for key in role.get("rdma", {}))]
    unusable = dict(platform.unusable_role_keys)
    if section == "frontend":
        unusable["rdma"] = "only workers use RDMA"
    return [
        Problem(f"{section}.{path}", f"{unusable[path]}. Remove the key.")
        for path in paths
        if path in unusable
    ]


def _derived_flag_problems(
    section: str, args: dict[str, Any], flags: FlagList, platform: Platform[Any]
) -> list[Problem]:
    derived = {flags.canonical(flag): key for flag, key in platform.derived_flags.items()}
    return [
        Problem(f"{section}.args.{typed}", f"is derived from `{key}`. Set that instead.")
        for typed in args
        if (key := derived.get(flags.canonical(typed)))
    ]
