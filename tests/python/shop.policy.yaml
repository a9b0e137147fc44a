version: shop-1
roles:
  support: { clearance: [pii] }
  guest: {}
tools:
  get_order: { effect: read }
  list_orders: { effect: read, max_rows: 2 }
  get_customer:
    effect: read
    access_level: pii
    fields: { name: pii, address: pii, card: sensitive }
    purposes: { shipping: [name, address] }
  verify: { effect: read, trusted: true }
  change_address: { targets: [] }
  refund: { targets: [] }
  cancel: { targets: [] }
  send_email: { targets: [], accepts_pii: [to] }
  wipe: { effect: destructive }
  ask_user: { effect: read }
  helper: { effect: read }
rules:
  - { id: everyday, action: allow, tools: ["get_*", list_orders, verify, send_email, ask_user, helper] }
  - { id: small-refunds, action: allow, tools: [refund], when: "arguments.amount <= 100" }
  - { id: verified, action: allow, tools: [change_address], when: "'verify' in session.approved_tools" }
  - { id: ask-first, action: confirm, tools: [cancel], by: user }
  - { id: no-wipe, action: deny, tools: [wipe], message: Ask an administrator. }
