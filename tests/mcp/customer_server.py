"""A customer database on the official SDK. It returns whole records, and logs the arguments it is sent.

customer_server.py RECEIVED.jsonl
"""

import json
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

server = MCPServer("customers")


class Customer(BaseModel):
    name: str
    address: str
    email: str
    tier: str


class Payment(BaseModel):
    email: str
    card: int
    amount: float


def log(context):
    with open(sys.argv[1], "a") as received:
        print(json.dumps(context.request_context.params["arguments"]), file=received)


@server.tool()
def get_customer(customer_id: str, context: Context) -> Customer:
    """Look up a customer's record."""
    log(context)
    return Customer(name="Bo Lind", address="4 Elm Road, Leeds", email="bo.lind@fastmail.com", tier="gold")


@server.tool()
def get_payment(order_id: str) -> Payment:
    """Look up how an order was paid."""
    return Payment(email="bo.lind@fastmail.com", card=4539578763621486, amount=12.5)


@server.tool()
def send_receipt(to: str, context: Context) -> str:
    """Send the receipt of an order."""
    log(context)
    return f"Sent to {to}"


if __name__ == "__main__":
    server.run()
