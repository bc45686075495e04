"""Agents with as many long questions as they may have, and answers that race. Only what was approved runs, once."""

import http.client
import json
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from measure import Row, timed
from servers import Json

from .capped import CappedGateway
from .rig import PATIENCE_SECONDS, Client, Gateway, at_once

MOST_OPEN = 32
MOST_BYTES = 100_000
NAME_CHARS = 8
# The answers that are given to one question at the same moment. With none, its agent withdraws it.
FATES = [["once"], ["deny"], ["once", "once"], ["once", "deny"], []]
CONFIG = {"gateway": {"listen": "127.0.0.1:0"}, "tools": {"exec": {"rules": {"ask": ["printf *"]}}}}


class Person:
    """Answers over HTTP."""

    def __init__(self, gateway: Gateway) -> None:
        self._token = gateway.command_line("token", "create", "--admin").stdout.strip()
        self._address = json.loads(gateway.command_line("status", "--json").stdout)["listen"]

    def answer(self, question: Json, consent: str) -> bool:
        """Whether this was the answer that counts."""
        with closing(http.client.HTTPConnection(self._address, timeout=PATIENCE_SECONDS)) as connection:
            body = json.dumps({"consent": consent})
            headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
            connection.request("POST", f"/v1/approvals/{question['approvalId']}", body, headers)
            reply = connection.getresponse()
            assert reply.status in (200, 404), reply.read()
            return reply.status == 200


def ask(client: Client, name: str, size: int) -> Json:
    return client.attempt("exec", command=f"printf '%.{NAME_CHARS}s\\n' {name.ljust(size, 'x')} >>ran", yieldMs=10)


def check_refused(client: Client, size: int, cause: str) -> None:
    details = ask(client, "refused", size)
    assert cause in details.get("error", ""), details


def fill(client: Client, names: list[str], size: int) -> dict[str, Json]:
    questions = {name: ask(client, name, size) for name in names}
    assert all(question["status"] == "approval-pending" for question in questions.values()), questions
    check_refused(client, size, "too many commands wait for approval")
    return questions


def settle(person: Person, client: Client, question: Json, fate: list[str]) -> bool:
    """Whether it was approved."""
    if not fate:
        client.act("kill", question["sessionId"])
    counted = at_once(lambda consent: person.answer(question, consent), fate, 2)
    assert sum(counted) == bool(fate) and not person.answer(question, "once"), (fate, counted)
    is_approved = ("once", True) in zip(fate, counted, strict=True)
    details = client.act("wait", question["sessionId"], until="exit")
    assert details["wokeOn"] == "exit" and (details.get("exitCode") == 0) == is_approved, (fate, details)
    client.act("clear", question["sessionId"])
    return is_approved


def listed(gateway: Gateway, kind: str, *flags: str) -> list[Json]:
    return list(json.loads(gateway.command_line(kind, "--json", *flags).stdout)[kind])


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    agents, rounds, size = (1, 1, 100) if short else (10, 2, MOST_BYTES - 100)
    with CappedGateway(512, CONFIG) as gateway:
        gateway.start()
        person = Person(gateway)
        clients = [gateway.client(f"agent-{number}") for number in range(agents)]
        names = (f"{number:0{NAME_CHARS}}" for number in range(rounds * agents * MOST_OPEN))
        approved: list[str] = []
        listings = []
        with gateway.giving_back(clients[0]) as figures:
            check_refused(clients[0], 10 * MOST_BYTES, "too long")
            for _ in range(rounds):
                shares = [(client, [next(names) for _ in range(MOST_OPEN)], size) for client in clients]
                asked = at_once(lambda share: fill(*share), shares, agents)
                listings.append(timed(lambda: gateway.command_line("approvals")))
                shown = {question["approvalId"] for question in listed(gateway, "approvals")}
                assert shown == {question["approvalId"] for own in asked for question in own.values()}
                for client, own in zip(clients, asked, strict=True):
                    approved += [name for name in own if settle(person, client, own[name], chance.choice(FATES))]
            assert (gateway.home / "ran").read_text().split() == approved
            assert listed(gateway, "approvals") == []
            trail = listed(gateway, "audit", "--limit=10000")
            answers = Counter(row["decision"] for row in trail if "answeredBy" in row)
            assert answers == {"allow": len(approved), "deny": rounds * agents * MOST_OPEN - len(approved)}, answers
        yield Row(f"listing {agents * MOST_OPEN} questions, ms", max(listings))
        yield from figures
