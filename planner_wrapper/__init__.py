"""Design intent: an audited store that agents cannot edit, and episodes pinned to its versions.

The names below are public; other modules are internal.
"""

from planner_wrapper.intent.records import AuditEntry, IntentProposal, IntentVersion
from planner_wrapper.intent.store import IntentStore
from planner_wrapper.pinning import PinIntent

__all__ = ["AuditEntry", "IntentProposal", "IntentStore", "IntentVersion", "PinIntent"]
