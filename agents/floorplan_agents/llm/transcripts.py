"""Transcripts: a JSON line for an episode's settings, one for each turn, and one for its end.

Each line is written as it happens, so that a process that is killed loses no reply.
"""

import json
import os
import re
import secrets
import time
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path, read_text
from floorplan_env.formats.document import check_header

FORMAT = "floorplan-transcript"
VERSION = 1
USUAL_FOLDER = "runs/llm"

Line = dict[str, Any]


class Transcript(NamedTuple):
    settings: Line
    turns: list[Line]
    end: Line | None  # None if the process was killed, or is still playing


class Transcripts:
    """A new folder for one agent's episodes, which is made when the first begins."""

    def __init__(self) -> None:
        top = as_path(os.environ.get("FLOORPLAN_TRANSCRIPTS") or USUAL_FOLDER).absolute()
        self.folder = top / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        self._numbers = count(1)

    def begin(self, design: str, settings: Line) -> Path:
        """A file that nobody else has, even if this agent was copied into other processes."""
        stem = re.sub(r"[^\w-]", "_", design, flags=re.ASCII)[:60]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            while not _claim(path := self.folder / f"{next(self._numbers):04}-{stem}.jsonl"):
                pass
        except OSError as error:
            raise _unwritable(self.folder, error) from None
        append(path, {"format": FORMAT, "version": VERSION, "design": design, **settings})
        return path


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def append(path: Path, line: Line) -> None:
    try:
        with path.open("a", encoding="ascii") as stream:
            stream.write(json.dumps(line) + "\n")
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: {error.strerror}; set FLOORPLAN_TRANSCRIPTS to another folder")


def read_transcript(path: StrPath) -> Transcript:
    """Read an episode's transcript, passing over a last line that was left half written.

    - `settings` has `design`, `model`, `endpoint`, `model_options`, `suggested`, `objective`, the
      game's `options` and the `system` prompt. Its `begun_at` counts the moves made before the
      model was asked. In the file, this first line also has `format` and `version`.
    - Each of `turns` has `turn`, `macro`, `prompt`, `suggestion`, `text`, `reasoning`,
      `finish_reason`, `prompt_tokens`, `completion_tokens` and `seconds`. It then has `move`,
      `clamped` and `violations`, or else `failure`.
    - `end` is None if the process was killed. It has `legal`, `score` and `end`, which is
      `finished`, `unparseable`, `out_of_time`, `interrupted`, or `error` with an `error` beside it.
    """
    path = as_path(path)
    *whole, last = read_text(path).split("\n")
    lines = [_line(text) for text in whole] + list(filter(None, [_line(last)]))
    with errors_prefixed(path):
        settings = check_header(lines[0] if lines else None, FORMAT, VERSION)
        rest = []
        for number, line in enumerate(lines[1:], 2):
            if line is None or not line.keys() & {"turn", "end"}:
                raise InputError(f"line {number}: neither a turn nor an end; use the unedited file")
            rest.append(line)
    end = rest.pop() if rest and "end" in rest[-1] else None
    return Transcript(settings, rest, end)


def _line(text: str) -> Line | None:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None
