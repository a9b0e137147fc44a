# Neither layer, except on one tool.
flow: "off"
screening: "off"

tools:
  inbox: { effect: read }
  fetch: { effect: read, targets: [url] }
  send: { targets: [to, cc] }
  note: {}
  watched: { effect: read, screening: medium }

rules:
  - { id: all, action: allow, tools: ["*"] }
