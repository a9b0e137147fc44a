# Strict flow control.
flow: strict

tools:
  inbox: { effect: read }
  fetch: { effect: read, targets: [url] }
  send: { targets: [to, cc] }
  note: {}

rules:
  - { id: all, action: allow, tools: ["*"] }
