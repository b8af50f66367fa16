"""One observation applied to one obligation."""

from collections.abc import Callable

from orderstate.domain.history import Outcome, Refused, stable_id
from orderstate.domain.observations import Observation
from orderstate.domain.payouts import deadlines, decisions, evidence, granting
from orderstate.domain.payouts.change import Change, Rejection
from orderstate.domain.payouts.inputs import Instruction
from orderstate.domain.payouts.ledger import PayoutLedger
from orderstate.domain.payouts.state import state_of
from orderstate.domain.payouts.transitions import AWAITING_REOPENING

# They keep a ledger within one Kafka record.
MAX_COMMANDS, MAX_TRANSFERS = 5000, 1000
# These only keep money in, so they are obeyed past the limit.
SAFEGUARDS = ("hold", "revoke")

Handler = Callable[[Change, Instruction], None]

DECISIONS: dict[str, Handler] = {
    "approve": decisions.approve,
    "revoke": decisions.revoke,
    "hold": decisions.hold,
    "release": decisions.release,
    "reopen": decisions.reopen,
    "resolve": decisions.resolve,
    "correct": decisions.correct,
}
# Each names its attempt, so a repeat needs no remembering.
REPORTS: dict[str, Handler] = {
    "claim": granting.claim,
    "absent": granting.absent,
    "refused": granting.refused,
    "unknown": granting.unknown,
}


def fold(ledger: PayoutLedger, seen: Observation, latest: object) -> Outcome:
    given = seen.payout
    if given is None or given.terms is None:
        raise Refused("the observation does not say which settings were in force")
    if given.instruction and _digest(seen) in ledger.commands:
        return Outcome(recorded=False)
    if (
        given.transfer
        and given.transfer.id not in ledger.transfers
        and len(ledger.transfers) >= MAX_TRANSFERS
    ):
        raise Refused(f"more than {MAX_TRANSFERS} payouts name one obligation")
    change = Change(ledger, seen, given.terms)
    deadlines.pass_time(change)
    if given.transfer:
        evidence.observe(change, given.transfer)
    elif given.instruction:
        _obey(change, given.instruction)
    _reopen_by_policy(change)
    deadlines.pass_time(change)
    return _outcome(change)


def _digest(seen: Observation) -> str:
    return stable_id(seen.prompts[0].event_id)


def _obey(change: Change, order: Instruction) -> None:
    kind = change.seen.kind
    change.command_id, change.authority = change.seen.prompts[0].event_id, order.authority or None
    if kind in REPORTS and not order.invalid:
        REPORTS[kind](change, order)
    else:
        try:
            _check(change, order)
            DECISIONS[kind](change, order)
        except Rejection as rejection:
            change.tell("rejected", once=change.command_id, reason=rejection.reason, detail=rejection.detail)
        if len(change.ledger.commands) < MAX_COMMANDS:
            change.ledger.commands.append(_digest(change.seen))
    change.command_id = change.authority = None


def _check(change: Change, order: Instruction) -> None:
    ledger = change.ledger
    if order.invalid:
        raise Rejection("invalid", order.invalid)
    if (
        not ledger.operations
        and change.terms.source is None
        and (change.seen.kind == "approve" or not ledger.revision)
    ):
        raise Rejection(
            "wrong_tenant", "no one source pays for this tenant: check the tenant, or name a source"
        )
    if change.seen.kind != "approve" and not ledger.revision:
        raise Rejection("unknown_obligation", "this tenant has no such obligation")
    if len(ledger.commands) >= MAX_COMMANDS and change.seen.kind not in SAFEGUARDS:
        raise Rejection("not_allowed", f"an obligation takes at most {MAX_COMMANDS} commands")
    revision = ledger.revision + change.revised
    if order.expected_revision not in (None, revision):
        raise Rejection("stale_revision", f"the revision is {revision}, not {order.expected_revision}")


def _reopen_by_policy(change: Change) -> None:
    stages = {each.stage for each in change.ledger.operations if each.stage in AWAITING_REOPENING}
    if stages and stages <= set(change.terms.reopen_on) and not change.ledger.problems:
        evidence.reopen(change, authority=f"policy {change.terms.policy_version}")


def _outcome(change: Change) -> Outcome:
    ledger = change.ledger
    ledger.revision += change.revised
    for fact in change.facts:
        fact.revision = ledger.revision
    for entry in change.entries:
        entry.revision = ledger.revision
    state = state_of(ledger, change.seen) if change.revised else None
    return Outcome(state, facts=change.facts, entries=change.entries)
