"""A sale with the client that openapi-python-client generates. Its argument is the server's URL."""

import sys
from typing import TypeVar

from tallymark_client import Client
from tallymark_client import models as m
from tallymark_client.api.counters import counters_next
from tallymark_client.api.holds import holds_create, holds_get
from tallymark_client.api.ids import ids_one
from tallymark_client.api.list_ import list_stocks
from tallymark_client.api.stocks import stocks_init, stocks_reserve
from tallymark_client.api.transactions import transactions_apply

T = TypeVar("T")


def done(reply: T | m.Problem | None) -> T:
    assert reply is not None and not isinstance(reply, m.Problem), reply
    return reply


client = Client(sys.argv[1])
print("available", done(stocks_init.sync("seats", client=client, body=m.InitStock(10))).available)

order = done(ids_one.sync(client=client, format_=m.IdFormat.BASE32)).id
basket = m.CreateHold([m.ItemToHold("seats", 2)], ttl_ms=600_000)
print(done(holds_create.sync(order, client=client, body=basket)).state)

payment = m.Transaction(
    [m.Operation(order, m.Verb.HOLD_COMPLETE), m.Operation("INV-{N:4}", m.Verb.NUMBER_NEXT)]
)
for _ in range(2):
    paid = done(transactions_apply.sync(client=client, body=payment, idempotency_key=order))
    print(paid.results[0].state, paid.results[1].text)

print("sold", done(holds_get.sync(order, client=client)).items[0].completed)
print("available", done(list_stocks.sync(client=client)).entries[0].available)
refusal = stocks_reserve.sync("seats", client=client, body=m.ReserveStock(9))
assert isinstance(refusal, m.Problem)
print(refusal.code, refusal.units)
print("receipt", done(counters_next.sync("receipt", client=client)).value)
