"""The throw-away process that evaluates Tcl. It is run as a script, on the standard library alone.

It opens no file. Each command that Tcl lacks goes to the parent, as a line of JSON. It cannot use
`connect_to_parent`, whose package it may not import, and whose pickles it does not need.
"""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MEMORY_BYTES = 2**29
SECONDS = 3.0  # of processor time, for one command at the top level of a file
SECONDS_PER_BYTE = 1e-5
DEPTH = 16  # of lists within lists
MAX_ERROR = 1_000  # characters
LONG_COMMAND = 500  # lines

# What Tcl's `catch` returns.
TCL_OK = "0"
TCL_ERROR = "1"
TCL_RETURN = "2"

# A safe interpreter lacks files and processes. This takes away sleeping, channels and new
# interpreters too. Whatever is gone reaches the parent through `unknown`.
SETUP = r"""
interp create -safe box
proc relay {args} {
    lassign [ask {*}$args] code value
    return -code $code $value
}
proc offer {names} {
    foreach name $names {
        if {[box eval [list ::info commands ::$name]] eq ""} {interp alias box $name {} relay $name}
    }
}
proc discard {args} {
    if {[incr ::printed [expr {100 + [string length $args]}]] > 2**24} {ask floorplan::flood}
}
interp alias box clock {}
interp alias box unknown {} relay
box eval {
    foreach name {
        after chan close eof fblocked fcopy file fileevent flush gets interp package pid puts read
        seek tell update vwait zlib encoding ::tcl::info::hostname ::tcl::info::nameofexecutable
    } {catch {rename $name {}}}
    foreach name {chan clock encoding file unsupported} {catch {namespace delete ::tcl::$name}}
    unset name
    array set env {}
    namespace eval ::floorplan {}
}
interp alias box puts {} discard
interp alias box echo {} discard
"""
_PLAIN = re.compile(r'[^\s{}"\\]+')


def send(*message: Any) -> None:
    text = json.dumps(message, ensure_ascii=False)
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def receive() -> Any:
    if not (line := sys.stdin.buffer.readline()):
        os._exit(0)
    return json.loads(line)


class SafeInterpreter:
    """A safe child interpreter of Tcl, which asks the parent about every command it lacks."""

    def __init__(self) -> None:
        import tkinter

        self._tcl: Any = tkinter.Tcl().tk
        self._error = tkinter.TclError
        self._tcl.createcommand("ask", self._ask)
        self._tcl.eval(SETUP)

    def inside(self, *words: str) -> Any:
        return self._tcl.call("box", "eval", words)

    def _text(self, *words: str) -> str:
        return str(self._tcl.call("format", "%s", self.inside(*words)))

    def _items(self, text: str) -> list[str]:
        try:
            return list(self._tcl.splitlist(text))
        except (self._error, ValueError):
            return text.split()

    def _words(self, text: str, depth: int = 0) -> list[str]:
        if _PLAIN.fullmatch(text) or depth > DEPTH or (items := self._items(text)) == [text]:
            return [text]
        return [word for item in items for word in self._words(item, depth + 1)]

    def _ask(self, name: str = "", *texts: str) -> tuple[str, Any]:
        try:
            words = [
                [text] if _PLAIN.fullmatch(text) else [text, self._items(text), self._words(text)]
                for text in texts
            ]
            send("call", name, words)
            return self.serve_requests()
        except MemoryError:
            sys.stderr.write("unable to alloc")
            sys.stderr.flush()
            os._exit(1)

    def serve_requests(self) -> tuple[str, Any]:
        """Carry out the parent's orders, until one is the answer to a call."""
        while True:
            order, *rest = receive()
            if order == "run":
                send("ran", self._run_file(*rest))
            elif order == "offer":
                self._tcl.call("offer", tuple(rest))
                send("ran")
            elif order == "do":
                try:
                    send("ran", None, self._text(*rest))
                except self._error as error:
                    send("ran", str(error))
            else:
                return order, tuple(rest[0]) if isinstance(rest[0], list) else rest[0]

    def _run_file(self, path: str, text: str) -> str | None:
        """Evaluate a command at a time, so that the parent knows the line if this process dies."""
        outer = self._text("::info", "script")
        self.inside("::info", "script", path)
        try:
            for script in self._commands(text):
                allow(SECONDS + SECONDS_PER_BYTE * len(script))
                code = self._text("::catch", script, "::floorplan::result", "::floorplan::options")
                if code == TCL_RETURN:
                    options = self._text("::set", "::floorplan::options")
                    if str(self._tcl.call("dict", "get", options, "-code")) != TCL_ERROR:
                        break
                elif code == TCL_OK:
                    continue
                elif code != TCL_ERROR:
                    return "break or continue is outside a loop, or catch is redefined"
                return self._text("::set", "::floorplan::result")[:MAX_ERROR]
            return None
        finally:
            self.inside("::info", "script", outer)

    def _commands(self, text: str) -> Iterator[str]:
        lines = text.split("\n")
        start = 0
        depth = 0
        for end, line in enumerate(lines, 1):
            if end == start + 1:
                if line.lstrip(" \t")[:1] in ("", "#") and not line.endswith("\\"):
                    start = end
                    continue
                send("at", end)
                allow(SECONDS + SECONDS_PER_BYTE * len(text))
            depth += line.count("{") - line.count("}")
            # Asking Tcl after each line of a very long command would take quadratic time.
            goes_on = depth > 0 or line.endswith("\\")
            if end < len(lines) and end - start > LONG_COMMAND and goes_on:
                continue
            script = "\n".join(lines[start:end]) + "\n"
            if end == len(lines) or self._tcl.call("info", "complete", script):
                yield script
                start = end
                depth = 0


def allow(seconds: float) -> None:
    """Limit the processor time from now on.

    The signal has no handler, so it ends the process even in the middle of one long command.
    """
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def main() -> None:
    try:
        interpreter = SafeInterpreter()
    except Exception as error:
        send("absent", str(error))
        return
    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # the limit is lower already, or macOS has none
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    interpreter.serve_requests()


if __name__ == "__main__":
    main()
