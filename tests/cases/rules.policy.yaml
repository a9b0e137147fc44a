# Roles, globs, risk levels and rules that overlap.
version: "rules-1"

roles:
  guest: {}
  clerk: { clearance: [PII] }
  lead: { inherits: [clerk] }
  head: { clearance: [sensitive], inherits: [lead] }
  nurse: { clearance: [phi] }

tools:
  "fs_*": { effect: destructive }
  "fs_read_*": { effect: Read }
  fs_read_keys: { effect: read, access_level: sensitive }
  lookup: { effect: read }
  search: { effect: read }
  save: {}
  post: {}
  ship: {}
  void: {}
  tag: {}
  pay: { parameters: { type: object, required: [n], additionalProperties: false, properties: { n: { type: integer, minimum: 1 } } } }
  uncovered: {}
  profile: { effect: read, access_level: pii }
  chart: { effect: read, access_level: phi }
  reopen: { justification: structured }
  dump: { effect: read, access_level: pii, bulk: true }

rules:
  - { id: z-reads, action: ALLOW, tools: ["fs_*", lookup, profile, chart], preauthorized: true }
  - { id: b-reads, action: allow, tools: [lookup, search, reopen, dump] }
  - { id: saves, action: allow, tools: [save, pay], roles: [clerk], preauthorized: true }
  - { id: head-posts, action: allow, tools: [post], roles: [head] }
  - { id: calm-shipping, action: allow, tools: [ship], risk_levels: [low] }
  - { id: tense-shipping, action: confirm, tools: [ship], risk_levels: [Medium] }
  - { id: tags, action: allow, tools: [tag, void], preauthorized: true }
  - { id: tense-tags, action: deny, tools: [tag], risk_levels: [medium] }
  - { id: y-no-void, action: deny, tools: [void], roles: [clerk], message: Ask the finance team. }
  - { id: x-no-big-void, action: deny, tools: [void], when: "arguments.n > 100" }
  - { id: big-payments, action: confirm, tools: [pay], when: "arguments.n > 100" }
  - { id: no-huge-payments, action: deny, tools: [pay], when: "arguments.n > 1000" }
