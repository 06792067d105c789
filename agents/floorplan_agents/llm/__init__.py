"""`--agent llm`: a language model behind an OpenAI-compatible endpoint, with the extra `llm`.

A prompt gives lengths in grid cells. It tells of terminals, blockages, fixed macros, fences and
halos, and past 200 nets it lists only the current macro's. It asks for a good score, for a small
rectangle under the objective `area`, and otherwise for short wires. The move is the reply's last
object with an `x` or a `y`, after any `<think>` block, in any code fence or prose.

A request is tried five more times if the endpoint is busy, unreachable, silent for ten minutes, or
answers with `finish_reason: "error"`. `Retry-After` is honoured. If it still fails, or the key is
refused, a command exits with 2 and no result, and a benchmark loses the case.

`OPENAI_CUSTOM_HEADERS` goes only to OpenAI. The key, and any password or query value in the URL, is
replaced by `[hidden]` in replies, errors and transcripts. Values under four characters are not
hidden, and nor is the query in the HTTP client's own log.

The agent's `report`, which is `llm` in a command's JSON, has `model`, `suggested`, `replies`,
`failures` (replies with no move), `followed` (moves that were the suggested one) and the folder of
the `transcripts`. Its `prompt_tokens` and `completion_tokens` are None if the endpoint ever left
them out.
"""

from floorplan_agents.llm.transcripts import read_transcript

__all__ = ["read_transcript"]
