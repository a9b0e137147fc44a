# Screening and flow control at their defaults.

tools:
  inbox: { effect: read }
  fetch: { effect: read, targets: [url] }
  send: { targets: [to, cc] }
  note: {}
  search: { effect: read }
  contacts: { effect: read, trusted: [email] }
  directory: { effect: read, trusted: true }
  wiki: { effect: read, trusted_when: "arguments.space == 'staff'" }
  forum: { effect: read, on_flag: annotate }
  samples: { effect: read, screening: "off" }
  write: { targets: [path], grounded_when: "path_within(arguments.path, '/srv/app')" }
  scratch: { effect: destructive, targets: [] }
  remove: { effect: destructive, targets: [id] }
  wipe: { effect: destructive }

rules:
  - { id: all, action: allow, tools: ["*"] }
