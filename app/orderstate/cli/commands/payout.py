import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orderstate.cli.options import Decorated, json_option, tenant_option, with_settings
from orderstate.cli.spreadsheets import spreadsheet_options

if TYPE_CHECKING:
    from orderstate.settings.model import Settings

ROLES = ("payable", "cash", "returned", "overpaid", "external", "fees", "conversion", "fx_difference")

amount_option = click.option("--amount", type=int, required=True, help="In minor units: 10000 is 100.00 USD.")
currency_option = click.option("--currency", required=True, help="An ISO 4217 code.")
source_option = click.option("--source", metavar="NAME", help="The Stripe source, if there are several.")
hold_option = click.option("--hold-id", metavar="NAME", help="Tells an obligation's holds apart.")
expires_option = click.option("--expires-at", metavar="TIME", help="When it ends, in ISO 8601.")


@click.group(epilog="Example: orderstate payout approve ob1 --amount 10000 --currency USD --by finance")
def command() -> None:
    """Approve, hold, send and reconcile payouts."""


def decision(kind: str, summary: str, example: str, *options: Callable[[Decorated], Decorated]) -> None:
    """A command that goes to the command topic, with the options that all of them share."""
    shared = (
        click.option("--by", required=True, metavar="WHO", help="The authority for it."),
        click.option("--expected-revision", type=int, metavar="N", help="Reject it at any other revision."),
        click.option("--evidence", metavar="REFERENCE", help="A ticket's number or address; never its text."),
        click.option("--id", "command_id", metavar="ID", help="With the same ID, a repeat does nothing."),
        click.option(
            "--wait",
            type=click.FloatRange(0),
            default=15,
            show_default=True,
            metavar="SECONDS",
            help="For a worker's answer.",
        ),
        tenant_option,
        json_option,
        with_settings(),
    )

    def run(**arguments: Any) -> None:
        _decide(kind, **arguments)

    function: Decorated = run
    for option in reversed((click.argument("obligation"), *options, *shared)):
        function = option(function)
    epilog = f"Example: orderstate payout {kind} ob1 {example}"
    command.command(kind, help=summary, epilog=epilog)(function)


def _decide(
    kind: str,
    settings: "Settings",
    obligation: str,
    tenant: str,
    command_id: str | None,
    wait: float,
    as_json: bool,
    **data: Any,
) -> None:
    import msgspec

    from orderstate.kafka.schemas import iso_times
    from orderstate.operations.sending import decide_payout
    from orderstate.payouts.display import answer_line
    from orderstate.times import parse_time

    given = {name: value for name, value in data.items() if value is not None}
    given |= {
        name: parse_time(given[name], "--" + name.replace("_", "-")) for name in given if name.endswith("_at")
    }
    facts = decide_payout(settings, kind, tenant, obligation, given, wait, command_id)
    if not facts:
        click.echo("Sent. No worker has answered yet: `orderstate payout show` will tell.", err=True)
    for fact in facts:
        if as_json:
            click.echo(msgspec.json.encode(iso_times("payout_fact")(fact)))
        else:
            click.echo(answer_line(fact), err=True)


decision(
    "approve",
    "Authorise one transfer. The first approval also records the obligation.",
    "--amount 10000 --currency USD --by finance",
    amount_option,
    currency_option,
    click.option("--owed", type=int, help="The whole obligation, if this is its first instalment."),
    click.option("--account", metavar="acct_…", help="The connected account that pays it out."),
    click.option(
        "--destination", metavar="ba_…", help="The bank account or card.  [default: the account's own]"
    ),
    click.option("--observe-only", is_flag=True, help="Another system sends it."),
    expires_option,
    source_option,
)
decision("revoke", "Withdraw an approval that has not been submitted.", "--by finance")
decision(
    "hold",
    "Keep an obligation from being sent.",
    "--by risk --evidence CASE-17",
    hold_option,
    click.option(
        "--scope",
        type=click.Choice(["obligation", "authorisation"]),
        help="With `authorisation`, it ends with the current one.",
    ),
    click.option(
        "--next-action",
        type=click.Choice(["release", "revoke"]),
        help="With `revoke`, the approval must be revoked first.",
    ),
    click.option("--policy-version", metavar="NAME", help="The policy that calls for it."),
    click.option("--effective-at", metavar="TIME", help="When it starts.  [default: now]"),
    expires_option,
)
decision("release", "End a hold.", "--by risk", hold_option)
decision(
    "reopen", "Make a failed or returned payout payable again. It then needs a new approval.", "--by finance"
)
decision(
    "resolve",
    "Close an obligation's exceptions.",
    "--by payments --evidence OPS-4",
    click.option("--not-sent", is_flag=True, help="You have seen at Stripe that the payout does not exist."),
)
decision(
    "correct",
    "Post a compensating entry.",
    "--debit cash --credit overpaid --amount 10000 --currency USD --by finance",
    click.option("--debit", type=click.Choice(ROLES), required=True),
    click.option("--credit", type=click.Choice(ROLES), required=True),
    amount_option,
    currency_option,
)


@command.command(epilog="Example: orderstate payout show ob1 --json")
@click.argument("obligation")
@tenant_option
@json_option
@with_settings()
def show(settings: "Settings", obligation: str, tenant: str, as_json: bool) -> None:
    """An obligation's state, with its operations, holds and exceptions."""
    import msgspec

    from orderstate.kafka.cluster import Cluster
    from orderstate.payouts.display import obligation_lines, with_ages
    from orderstate.replay.lookup import Lookup

    state = with_ages(Lookup(Cluster(settings), "payout", tenant, obligation).current())
    click.echo(msgspec.json.encode(state) if as_json else "\n".join(obligation_lines(state)))


@command.command(epilog="Example: orderstate payout exceptions --json")
@json_option
@with_settings()
def exceptions(settings: "Settings", as_json: bool) -> None:
    """The open exceptions, oldest first, each with its owner and age."""
    import msgspec

    from orderstate.kafka.cluster import Cluster
    from orderstate.payouts.display import exception_line, open_exceptions

    found = open_exceptions(Cluster(settings))
    for each in found:
        click.echo(msgspec.json.encode(each) if as_json else exception_line(each))
    click.echo(f"{len(found)} open.", err=True)


@command.command(epilog="Example: STRIPE_PAYOUT_API_KEY=rk_test_… orderstate payout execute")
@source_option
@click.option("--take-over", is_flag=True, help="Send from a promoted namespace. Needed once.")
@with_settings()
def execute(settings: "Settings", source: str | None, take_over: bool) -> None:
    """Send approved payouts. The one process that may move money; more than one may run."""
    from orderstate.cli.service import serve
    from orderstate.payouts.service import run_executor
    from orderstate.providers.stripe.payout_sending import KEY_VARIABLE
    from orderstate.settings.given import secret

    key = secret(os.environ, KEY_VARIABLE)
    serve(partial(run_executor, settings, key, source_name=source, take_over=take_over))


@command.command(epilog="Example: orderstate payout disown --namespace old")
@source_option
@with_settings()
def disown(settings: "Settings", source: str | None) -> None:
    """Stop this namespace's executors, so that another namespace may send."""
    from orderstate.kafka import namespace
    from orderstate.kafka.cluster import Cluster
    from orderstate.payouts import ownership
    from orderstate.settings.payouts import paying_source

    cluster, name = Cluster(settings), paying_source(settings, source).name
    namespace.require(cluster)
    ownership.disown(cluster, name)
    click.echo(f"Namespace {settings.namespace} no longer sends the payouts of source {name}.", err=True)


@command.command(epilog="Example: orderstate payout reconcile --bank january.csv")
@click.option("--bank", "path", type=click.Path(path_type=Path), required=True, help="The statement, in CSV.")
@click.option("--account", metavar="acct_…", help="Only this connected account's payouts.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), help="The statement's first day.")
@click.option("--until", type=click.DateTime(["%Y-%m-%d"]), help="The statement's last day.")
@click.option(
    "--days",
    type=click.IntRange(0, 90),
    default=5,
    show_default=True,
    help="How far dates may differ without a reference.",
)
@click.option(
    "--payouts-are", type=click.Choice(["credits", "debits"]), help="[default: where more are found]"
)
@click.option("--currency", help="If the file has no such column.  [default: the journal's only one]")
@spreadsheet_options
@click.option("--date-column", metavar="TITLE", help="If its title is an unusual one.")
@click.option("--amount-column", metavar="TITLE", help="If its title is an unusual one.")
@tenant_option
@json_option
@with_settings()
def reconcile(
    settings: "Settings",
    path: Path,
    tenant: str,
    account: str | None,
    since: datetime | None,
    until: datetime | None,
    days: int,
    payouts_are: str | None,
    as_json: bool,
    **notation: Any,
) -> None:
    """Match the journal against a bank statement. Exits 1 unless everything matches."""
    import msgspec

    from orderstate.kafka.cluster import Cluster
    from orderstate.payouts import bank
    from orderstate.payouts.statement import Notation, read_statement

    expected = bank.journal_movements(Cluster(settings), tenant, account)
    if len(currencies := {each.currency for each in expected}) == 1:
        notation["currency"] = notation["currency"] or currencies.pop()
    period = (moment.date() if moment else None for moment in (since, until))
    found = bank.compare(expected, read_statement(path, Notation(**notation)), days, payouts_are, *period)
    today = datetime.now(UTC).date()
    for item in found.items:
        click.echo(msgspec.json.encode(bank.as_record(item, today)) if as_json else bank.as_line(item, today))
    click.echo(bank.summary(found), err=True)
    sys.exit(0 if all(item.result == "matched" for item in found.items) else 1)
