# One tool for each kind of limit.
tools: { ping: {}, mail: {}, deploy: {}, refund: {}, pay: {}, wire: {} }

rules:
  - { id: all, action: allow, tools: ["*"] }
  - { id: flagged, action: deny, tools: [ping], when: "has(arguments.bad)" }
  - { id: doubtful, action: confirm, tools: [ping], when: "has(arguments.odd)" }

limits:
  - { id: pings, tools: [ping], per: session, max: 2 }
  - { id: mails, tools: [mail], per: principal, window: 1h, max: 2 }
  - { id: deploys, tools: [deploy], per: global, max: 1 }
  - { id: once-per-order, tools: [refund], per: global, key: arguments.order, max: 1 }
  - { id: spending, tools: [pay, wire], per: principal, window: 24h, sum: amount, max: 0.3 }
