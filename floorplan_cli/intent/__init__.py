"""The `intent` group of commands."""

import typer

from floorplan_cli.intent import audit, files, proposals

app = typer.Typer(help="Constraints and goals, in an audited store.", no_args_is_help=True)
app.command()(files.read)
app.command()(files.store)
app.command()(files.show)
app.command()(files.check)
app.command()(files.waive)
app.command()(audit.history)
app.command()(audit.diff)
# So that a value such as -5% is not taken for an option.
app.command(context_settings={"ignore_unknown_options": True})(proposals.propose)
app.command()(proposals.proposals)
app.command()(proposals.approve)
app.command()(proposals.reject)
app.command()(proposals.policy)
app.command()(proposals.reference)
app.command()(audit.audit)
app.command()(audit.verify)
app.command()(files.reduce)
