"""A language model as a player: one request a macro, and each move carried out as it was given."""

import time
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floorplan_agents.deadline import NEVER, Deadline, OutOfTimeError
from floorplan_agents.llm.prompts import system_prompt, turn_prompt
from floorplan_agents.llm.replies import Action, UnparseableError, action_in
from floorplan_agents.llm.transcripts import Line, Transcripts, append
from floorplan_agents.protocols import Progress, check_request
from floorplan_env import Design, FloorplanError, Placement, grade
from floorplan_env.game.game import Game, Move
from floorplan_env.game.observations import Observer
from floorplan_env.game.record import save_game

if TYPE_CHECKING:  # it needs the extra
    from floorplan_agents.llm.endpoint import Endpoint, Reply


@dataclass
class Usage:
    """Counts over all requests. One of tokens is None once the endpoint has left it out."""

    replies: int = 0
    failures: int = 0  # replies that held no move
    followed: int = 0  # moves that were the one which the prompt suggested
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0

    def add(self, reply: "Reply") -> None:
        self.replies += 1
        self.prompt_tokens = _sum(self.prompt_tokens, reply.prompt_tokens)
        self.completion_tokens = _sum(self.completion_tokens, reply.completion_tokens)


def _sum(total: int | None, more: int | None) -> int | None:
    return None if total is None or more is None else total + more


class LanguageModel:
    """A placer that asks an endpoint for each move. If `suggested`, prompts name greedy's move."""

    def __init__(
        self, endpoint: "Endpoint", suggested: bool = False, progress: Progress | None = None
    ) -> None:
        self._endpoint = endpoint
        self._suggested = suggested
        self._progress = progress
        self._transcripts = Transcripts()
        self._usage = Usage()
        self._options: dict[str, Any] = {}
        self._name = endpoint.settings["model"]

    def under(self, options: dict[str, Any]) -> "LanguageModel":
        """With this `grid`, `order` and `orientations`. The two share a report."""
        other = copy(self)
        other._options = options
        return other

    @property
    def report(self) -> dict[str, Any]:
        """The model, its usage over all episodes so far, and the folder of its transcripts."""
        where = {"transcripts": str(self._transcripts.folder)}
        return {"model": self._name, "suggested": self._suggested, **asdict(self._usage), **where}

    def place(
        self,
        design: Design,
        *,
        objective: str = "score",
        seconds: float | None = None,
        seed: int = 0,
    ) -> Placement:
        """Play one episode, for at most `seconds` if they are given.

        Their end stops it, as does a reply that holds no move: that macro and all after it are
        missing.
        """
        check_request(design, objective, seconds, seed)
        deadline = Deadline(seconds)
        game = Game.of(design, **self._options)
        with suppress(UnparseableError, OutOfTimeError):
            for _ in self._play(game, objective, deadline):
                pass
        return game.placement

    def advise(self, game: Game) -> Iterator[Move]:
        """An `Adviser`. A reply that holds no move is an error."""
        try:
            yield from self._play(game.copy(), "score")
        except UnparseableError as error:
            raise FloorplanError(
                f"the reply of {self._name} is no move, as {error}; ask again, or move yourself"
            ) from None

    def _play(self, game: Game, objective: str, deadline: Deadline = NEVER) -> Iterator[Move]:
        system = system_prompt(objective)
        observer = Observer(game)
        moves_before = len(game.played)
        settings = {
            **self._endpoint.settings,
            "suggested": self._suggested,
            "objective": objective,
            "options": game.options,
            "begun_at": moves_before,
            "system": system,
        }
        path = self._transcripts.begin(game.design.name, settings)
        end: Line = {"end": "interrupted"}
        try:
            while not game.done:
                if self._progress:
                    self._progress(len(game.played) / len(game.queue), "")
                yield self._turn(game, observer, system, path, deadline)
        except UnparseableError:
            end = {"end": "unparseable"}
            raise
        except OutOfTimeError:
            end = {"end": "out_of_time"}
            raise
        except FloorplanError as error:
            end = {"end": "error", "error": str(error)}
            raise
        finally:
            if game.done:
                end = {"end": "finished"}
            result = grade(game.design, game.placement)
            append(path, end | {"legal": result.legal, "score": result.score})
            if not moves_before:
                player = self._name + " (suggested)" * self._suggested
                save_game(game, path.with_suffix(".game.json"), player)

    def _turn(
        self, game: Game, observer: Observer, system: str, path: Path, deadline: Deadline
    ) -> Move:
        observation = observer.observation()
        prompt = turn_prompt(game, observation, self._suggested)
        offered = observation["metadata"]["suggestions"][:1] if self._suggested else []
        suggestion = next((Action(s["x"], s["y"], s["rotate"]) for s in offered), None)
        game.hints += suggestion is not None
        started = time.monotonic()
        reply = self._endpoint.ask(system, prompt, deadline)
        self._usage.add(reply)
        line = {
            "turn": len(game.played),
            "macro": observation["current_module"]["id"],
            "prompt": prompt,
            "suggestion": suggestion and suggestion._asdict(),
            **reply._asdict(),
            "seconds": round(time.monotonic() - started, 3),
        }
        try:
            action = action_in(reply.text, reply.finish_reason)
            game.step(_move(game, action))
            self._usage.followed += action == suggestion
            line["move"] = action._asdict()
            line |= {"clamped": game.info["clamped"], "violations": game.parts.violations}
        except UnparseableError as error:
            self._usage.failures += 1
            line["failure"] = str(error)
            raise
        finally:
            append(path, line)
        return game.played[-1].move


def _move(game: Game, action: Action) -> Move:
    if action.rotate and "W" not in game.orientations:
        raise UnparseableError("it rotates, and this game has no such move")
    return Move(action.x, action.y, game.orientations.index("W") if action.rotate else 0)
