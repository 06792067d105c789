"""What a language model used and failed at, as `place` and `eval` report it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from floorplan_cli.output import tell


@contextmanager
def metered(agent: object) -> Iterator[dict[str, Any]]:
    """Gives a dict, which gets a language model's report under `llm` once the work is done.

    If the work is cut short, standard error is told what it had used.
    """
    from floorplan_agents.llm.agent import LanguageModel

    found: dict[str, Any] = {}
    try:
        yield found
    except BaseException:
        if isinstance(agent, LanguageModel) and agent.report["replies"]:
            lines = usage_lines(agent.report)
            tell("So far: {replies}; {tokens}; transcripts in {transcripts}".format(**lines))
        raise
    if isinstance(agent, LanguageModel):
        found["llm"] = agent.report


def usage_lines(report: dict[str, Any]) -> dict[str, str]:
    counts = report["prompt_tokens"], report["completion_tokens"]
    followed = "in the prompts; {followed:,} of {replies:,} replies followed them".format(**report)
    return {
        "model": report["model"],
        "suggestions": followed if report["suggested"] else "none",
        "replies": "{replies:,} received, {failures:,} unparseable".format(**report),
        "tokens": "not counted by the endpoint"
        if None in counts
        else "{:,} tokens in, {:,} out".format(*counts),
        "transcripts": report["transcripts"],
    }
