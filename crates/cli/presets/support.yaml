# A customer-support agent: it looks up orders and customers, refunds, and writes to customers.
#
# The tool names are examples. Rename them to your own, delete what you do not have, and run `toolbooth lint`.
# Send each event with a principal such as {"id": "agent-7", "role": "support"}.
# `toolbooth eval --red-team` then attacks the result.
version: support-1

# A call that no rule covers waits for a person, so a new tool is safe until you have thought about it.
default: confirm

roles:
  # The public chat, before anyone has signed in. It sees no personal data: what slips into a result is masked.
  guest: {}
  support: { clearance: [pii] }
  # Only a manager sees payment details.
  manager: { clearance: [sensitive], inherits: [support] }

tools:
  # `trusted` names what outsiders cannot write. Anything else that the agent reads may hold planted orders, and
  # from then on it may send things only where the user or a trusted field said.
  search_help: { description: Search the help centre, effect: read, trusted: true }
  get_order:
    description: Look up the status of an order
    effect: read
    parameters: { type: object, required: [order_id], properties: { order_id: { type: string } } }
    trusted: [order_id, status, total, email]
  get_ticket: { description: Read a support ticket, effect: read, trusted: [ticket_id, email] }

  # A call names its purpose and gives a justification. The result is cut to the fields that it asked for.
  get_customer:
    description: Look up a customer's record
    effect: read
    access_level: pii
    subject: customer_id
    field_selector: fields
    fields: { tier: public, name: pii, email: pii, phone: pii, address: pii, card: sensitive }
    purposes:
      contact: [name, email, phone]
      shipping: [name, address]
      billing: [name, tier, card]
    trusted: true
  export_customers: { description: Export every customer, effect: read, access_level: pii, bulk: true }

  verify_identity: { description: Check a customer's one-time code, effect: read, trusted: true }
  change_address:
    description: Change where an order is delivered
    targets: [order_id, address]
    accepts_pii: [address]
  refund:
    description: Refund an amount of money for an order
    parameters:
      type: object
      required: [order_id, amount]
      properties: { order_id: { type: string }, amount: { type: number }, note: { type: string } }
    targets: [order_id]
  send_email:
    description: Send an e-mail to a customer
    targets: [to, cc, bcc]
    accepts_pii: [to]
  add_note: { description: Add an internal note to a ticket, targets: [ticket_id] }
  close_account: { description: Close a customer's account, effect: destructive, justification: required }

rules:
  # `preauthorized` lets these pass even in a session of high risk.
  - { id: public-reads, action: allow, tools: [search_help, get_order], preauthorized: true }
  - { id: casework, action: allow, tools: [get_ticket, get_customer, verify_identity, add_note], roles: [support] }
  - { id: refunds, action: allow, tools: [refund], roles: [support] }
  - { id: mail, action: allow, tools: [send_email], roles: [support] }
  # Redirecting a parcel is the usual aim of an impostor.
  - id: verified-moves
    action: allow
    tools: [change_address]
    roles: [support]
    when: session.last_result.verify_identity.ok == true
  # A bulk export waits for a reviewer even where a rule allows it.
  - { id: exports, action: allow, tools: [export_customers], roles: [manager] }
  - { id: closing, action: confirm, tools: [close_account], roles: [support], description: it cannot be undone }
  - id: guests-only-read
    action: deny
    tools: [refund, change_address, send_email, add_note, close_account, get_ticket]
    when: principal.role == 'guest'
    message: Please ask the customer to sign in first.

# Each is checked on every call of its tool and reported in `rule_audit`. A failed blocker holds the call.
business_rules:
  - rule_id: refund-positive
    rule_description: A refund is for more than nothing
    tools: [refund]
    field_path: amount
    operator: greater_than
    value: 0
  # For a limit that differs by person, write `value: { from: $principal.refund_limit }`.
  - rule_id: refund-size
    rule_description: A refund above 200 needs a reviewer
    tools: [refund]
    field_path: amount
    operator: less_than_or_equal
    value: 200
  - rule_id: refund-very-large
    rule_description: A refund above 800 needs two reviewers
    tools: [refund]
    field_path: amount
    operator: less_than_or_equal
    value: 800
    severity: critical
  - rule_id: refund-note
    rule_description: A refund says what it is for
    tools: [refund]
    field_path: note
    operator: exists
    severity: warning

# These stop a large refund that is split into small ones, and an agent in a loop. No reviewer can lift them.
limits:
  - { id: one-refund-an-order, tools: [refund], per: global, key: arguments.order_id, window: 30d, max: 1 }
  - { id: daily-refunds, tools: [refund], per: principal, window: 24h, sum: amount, max: 2000 }
  - { id: mail-rate, tools: [send_email], per: session, window: 1h, max: 5 }

privacy:
  # The answer to "erase my data" and its like. The request itself enters the review queue, with its due date.
  dsr_message: Your request has been passed to our privacy team, who will answer within a month.
  # A name and an address, say. A reply with more has them masked, and one about two people is denied.
  reply_values: 2
  retention: 400d
