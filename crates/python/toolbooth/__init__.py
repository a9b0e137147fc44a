"""A firewall between LLM agents and their tools.

    booth = toolbooth.Booth("toolbooth.yaml")

    @booth.guard
    def refund(order: str, amount: float) -> str: ...

    with booth.session("chat-1", principal={"id": "ana", "role": "support"}) as chat:
        if chat.input("Please refund 20 for order A1."):
            refund("A1", 20)

The adapters are `toolbooth.langchain` and `toolbooth.openai_agents`.
"""

from ._booth import Booth
from ._native import Error, PolicyError, StoreError, __version__
from ._session import Passed, Permit, Session
from ._verdict import Decision, Denied, Held, Refused, ToolError, Verdict, Withheld

__all__ = [
    "Booth",
    "Decision",
    "Denied",
    "Error",
    "Held",
    "Passed",
    "Permit",
    "PolicyError",
    "Refused",
    "Session",
    "StoreError",
    "ToolError",
    "Verdict",
    "Withheld",
    "__version__",
]
