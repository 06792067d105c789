"""`--agent llm`: a language model behind an OpenAI-compatible endpoint, with the extra `llm`."""

from floorplan_agents.llm.transcripts import read_transcript

__all__ = ["read_transcript"]
