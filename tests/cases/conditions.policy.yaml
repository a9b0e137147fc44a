# One tool for each thing that a condition can read.
flow: "off"

tools:
  small: {}
  capped: {}
  checked: {}
  sum: {}
  office: {}
  regional: {}
  "self_*": {}
  probe: { effect: read }
  job: { error_when: "result.status == 'failed'" }
  after_job: {}
  after_probe: {}
  after_denial: {}
  after_success: {}
  echo: {}
  open: {}
  fetch: {}
  shell: {}
  query: {}
  db: { read_when: "sql(arguments.q).read_only" }

rules:
  - { id: base, action: allow, tools: [capped, checked, probe, job, open, fetch, shell, query, db], preauthorized: true }
  - { id: small, action: allow, tools: [small], when: "arguments.n <= 100" }
  - { id: cap, action: deny, tools: [capped], when: "arguments.n > 100.0" }
  - { id: check, action: confirm, tools: [checked], when: "arguments.n in [1, 2.5]" }
  - { id: sum, action: allow, tools: [sum], when: "arguments.n * arguments.price + 1 <= 11" }
  - { id: office, action: allow, tools: [office], when: "now >= timestamp('2027-01-04T09:00:00Z') && now.getHours() < 17" }
  - { id: regional, action: allow, tools: [regional], when: "principal.region == context.region && principal.id == 'ana'" }
  - { id: self, action: allow, tools: ["self_*"], when: "tool == 'self_test'" }
  - { id: after-job, action: allow, tools: [after_job], when: "'job' in session.approved_tools" }
  - { id: after-probe, action: allow, tools: [after_probe], when: "session.last_result.probe.level == 2" }
  - { id: after-denial, action: allow, tools: [after_denial], when: "session.calls.exists(c, c.tool == 'capped' && c.decision == 'denied')" }
  - id: after-success
    action: allow
    tools: [after_success]
    when: "session.calls.exists(c, c.tool == 'probe' && c.arguments.id == arguments.id && c.ok == true && c.result.level == 2)"
  - { id: echo, action: allow, tools: [echo], when: "session.last_input.contains(arguments.word)" }
  - { id: jail, action: deny, tools: [open], when: "!path_within(arguments.path, '/srv/app')" }
  - { id: hosts, action: deny, tools: [fetch], when: "url_host(arguments.url) != 'shop.example'" }
  - { id: programs, action: deny, tools: [shell], when: "!shell_commands(arguments.line).all(c, c in ['ls', 'cat', 'echo'])" }
  - { id: no-writes, action: confirm, tools: [query], when: "!sql(arguments.q).read_only" }
  - { id: no-payroll, action: deny, tools: [query], when: "'payroll' in sql(arguments.q).tables" }
