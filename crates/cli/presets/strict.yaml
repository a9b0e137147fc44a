# For an agent whose mistakes are costly, whatever its tools: every call says why it is needed, reads pass, and all
# else waits for a person.
#
# It knows tools only by their names. List your own under `tools`, and run `toolbooth lint`.
version: strict-1

default: confirm
# Where an allow and a deny rule both match, a person decides. A deny rule that matches alone still denies.
on_conflict: confirm
# A business rule's warning holds the call too.
on_warning: confirm
# Every call carries {request, fields, why}: what the user asked, the fields that it needs, and why.
justification: structured
# Weaker signs of an injection are flagged, at the price of more false alarms.
screening: high
# Once the agent has read anything untrusted, only reads that go nowhere pass by themselves.
flow: strict

# An exact name wins over a glob, and a longer glob over a shorter one.
tools:
  "*": {}
  "get_*": &read { effect: read }
  "list_*": *read
  "read_*": *read
  "search_*": *read
  "delete_*": &destructive { effect: destructive }
  "remove_*": *destructive
  "drop_*": *destructive
  # A tool that returns personal data, and one that sends something somewhere:
  # get_customer: { effect: read, access_level: pii, subject: customer_id }
  # send_email: { targets: [to, cc, bcc] }

rules:
  - { id: reads, action: allow, tools: ["get_*", "list_*", "read_*", "search_*"] }
  # To offer one of these to a reviewer instead, add an allow rule for it: the conflict holds the call.
  - id: nothing-destructive
    action: deny
    tools: ["delete_*", "remove_*", "drop_*"]
    message: This agent may not delete anything. Tell the user what should be deleted.

limits:
  # An agent in a loop, or one that walks through a whole database.
  - { id: call-rate, per: session, window: 10m, max: 100 }

# Tickets and approvals lapse sooner than the usual day.
approvals: { expire_after: 4h }
