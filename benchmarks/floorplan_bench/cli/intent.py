"""The `intent` group of commands."""

import typer

from floorplan_bench.cli import (
    intent_audit,
    intent_proposals,
    intent_read,
    intent_reduce,
    intent_store,
)

app = typer.Typer(help="Constraints and goals, in an audited store.", no_args_is_help=True)
app.command()(intent_read.read)
app.command()(intent_store.store)
app.command()(intent_store.show)
app.command()(intent_store.check)
app.command()(intent_store.waive)
app.command()(intent_audit.history)
app.command()(intent_audit.diff)
# So that a value such as -5% is not taken for an option.
app.command(context_settings={"ignore_unknown_options": True})(intent_proposals.propose)
app.command()(intent_proposals.proposals)
app.command()(intent_proposals.approve)
app.command()(intent_proposals.reject)
app.command()(intent_proposals.policy)
app.command()(intent_proposals.reference)
app.command()(intent_audit.audit)
app.command()(intent_audit.verify)
app.command()(intent_reduce.reduce)
