"""Answers the requests of `ieda.tcl`, which come over a pipe, one a line."""

import inspect
import os
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from floorplan_env import FloorplanError
from floorplan_env.errors import InputError, check_choice
from planner_wrapper.tcl.commands import Commands

SUBCOMMANDS = {
    "planner": ("plan", "execute", "status"),
    "intent": ("store", "check", "history", "propose", "proposals"),
}


def serve(requests: Iterable[str], answers: TextIO) -> None:
    def send(kind: str, value: Any) -> None:
        print(kind, _packed(value), file=answers, flush=True)

    commands = Commands(lambda line: send("say", line))
    for request in requests:
        try:
            send("result", _answer(commands, request))
        except FloorplanError as error:
            send("error", str(error))


def _packed(value: Any) -> str:
    """Encode a value for Tcl. A dict is a list of keys and values, and None is empty."""
    if isinstance(value, Mapping):
        value = [item for pair in value.items() for item in pair]
    if isinstance(value, list | tuple):
        return f"{{list {' '.join(map(_packed, value))}}}"
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return "x" + text.encode(errors="backslashreplace").hex()


def _answer(commands: Commands, request: str) -> Any:
    """Decode a request, check its options against the subcommand's parameters, and call that."""
    try:
        (folder, command, subcommand), *options = (
            [bytes.fromhex(word[1:]).decode() for word in group.split()]
            for group in request.split(",")
        )
    except UnicodeDecodeError:
        raise InputError("an argument is not valid Unicode; check its encoding") from None
    os.chdir(folder)
    check_choice(f"the subcommand of ieda::{command}", subcommand, SUBCOMMANDS[command])
    method = getattr(commands, subcommand)
    known = {f"-{name}": one for name, one in inspect.signature(method).parameters.items()}
    given: dict[str, Any] = {}
    for name, *words in options:
        check_choice(f"an option of {subcommand}", name, known)
        if known[name].default == ():
            given[name[1:]] = [*given.get(name[1:], ()), *words]
        elif name[1:] in given:
            raise InputError(f"{name} is given twice; give it once")
        else:
            given[name[1:]] = words[0]
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name[1:] not in given:
            raise InputError(f"ieda::{command} {subcommand} needs {name}; give it")
    return method(**given)
