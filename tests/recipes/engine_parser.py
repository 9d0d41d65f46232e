"""Asks a real engine's argument parser. Run it with a Python that has the engine installed.

    python engine_parser.py list vllm > recipes/_engines/vllm.json
    python engine_parser.py parse sglang < command-lines.json

It imports nothing of this project's, and needs no GPU.
"""

import argparse
import contextlib
import importlib.metadata
import json
import re
import sys

SAMPLES = {"whole": "12", "number": "0.5", "size": "8k", "json": "{}", "text": "x-y"}
BOUNDS = {"gt": "above", "ge": "least", "lt": "below", "le": "most"}


def vllm_parser():
    from vllm import platforms
    from vllm.platforms.cpu import CpuPlatform

    # The defaults are worked out for a device, and the flags are the same on each.
    platforms.current_platform = CpuPlatform()
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    return ServeSubcommand().subparser_init(FlexibleArgumentParser().add_subparsers())


def sglang_parser():
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    return parser


def vllm_classes():
    """The config classes that the flags fill, by name in lower case."""
    from vllm import config

    found = {name.lower(): getattr(config, name) for name in config.__all__}
    return {name: cls for name, cls in found.items() if hasattr(cls, "__pydantic_fields__")}


def vllm_fields(classes):
    """The ranges and the true defaults are there, and not on the parser."""
    parts = ("model", "load", "cache", "parallel", "scheduler", "multimodal", "lora", "kernel")
    owners = [classes[f"{part}config"] for part in parts]
    return {name: field for cls in owners for name, field in cls.__pydantic_fields__.items()}


def accepts(action, text):
    try:
        (action.type or str)(text)
    except Exception:
        return False
    return True


def kind_of(action):
    if action.nargs == 0:
        return "switch"
    taken = {kind for kind, text in SAMPLES.items() if accepts(action, text)}
    if action.nargs == "?" or "text" in taken:
        return "any" if action.nargs == "?" else "text"
    return next((kind for kind in ("json", "size", "number", "whole") if kind in taken), "text")


def is_negative(action, option):
    if hasattr(action, "negative_option_strings"):
        return option in action.negative_option_strings
    return isinstance(action, argparse.BooleanOptionalAction) and option.startswith("--no-")


def entry(action, options, field, config_class):
    positive = [option for option in options if not is_negative(action, option)]
    name, *aliases = [option[2:] for option in positive if option.startswith("--")]
    kind = kind_of(action)
    facts = {
        "takes": kind,
        "aliases": aliases,
        "short": [option[1:] for option in positive if not option.startswith("--")],
        "off": [option[2:] for option in options if option not in positive],
        "many": action.nargs in ("+", "*"),
        "choices": sorted(map(str, action.choices or [])),
    }
    if kind == "switch" and facts["off"]:
        default = field.default if field and action.default is None else action.default
        facts["default"] = {True: "on", None: field and "auto"}.get(default)
    if kind == "json" and config_class:
        facts["keys"] = sorted(k for k in config_class.__pydantic_fields__ if k[0] != "_")
    if kind in ("whole", "number", "size"):
        facts["words"] = [word for word in ("auto", "None") if accepts(action, word)]
    if message := getattr(action, "error_message", None):
        facts["retired"] = True
        facts["instead"] = sorted(set(re.findall(r"--([a-z][-a-z0-9]+)", message)) - {name})
    facts = {key: value for key, value in facts.items() if value}
    for rule in field.metadata if field and kind in ("whole", "number", "size") else []:
        facts |= {ours: getattr(rule, its) for its, ours in BOUNDS.items() if hasattr(rule, its)}
    return name, facts


def flag_list(engine, parser):
    classes = vllm_classes() if engine == "vllm" else {}
    fields = vllm_fields(classes) if classes else {}
    options = {}
    # Not `option_strings`, from which vLLM drops the spellings that it hides.
    for option, action in parser._option_string_actions.items():
        options.setdefault(action, []).append(option)
    entries = dict(
        entry(action, own, fields.get(action.dest), classes.get(action.dest.replace("_", "")))
        for action, own in options.items()
    )
    lines = ",\n".join(f"  {json.dumps(n)}: {json.dumps(entries[n])}" for n in sorted(entries))
    return f'{{"version": "{importlib.metadata.version(engine)}", "flags": {{\n{lines}\n}}}}'


class Rejected(Exception):
    pass


def verdicts(parser, command_lines):
    """For each command line, the parser's complaint, or else the values that it read."""

    def reject(message):
        raise Rejected(message)

    parser.error = reject
    for words in command_lines:
        try:
            values = vars(parser.parse_args(words))
            yield {"values": json.loads(json.dumps(values, default=str))}
        except Rejected as error:
            yield {"error": str(error)}


if __name__ == "__main__":
    mode, engine = sys.argv[1:]
    # The engines log to standard output.
    with contextlib.redirect_stdout(sys.stderr):
        parser = {"vllm": vllm_parser, "sglang": sglang_parser}[engine]()
        if mode == "list":
            output = flag_list(engine, parser)
        else:
            output = json.dumps(list(verdicts(parser, json.load(sys.stdin))))
    print(output)
