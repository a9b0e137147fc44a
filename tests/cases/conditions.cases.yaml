# CEL conditions and the added functions. The format is in support.cases.yaml.
policy: conditions.policy.yaml
principal: { id: ana, region: north }
scenarios:
  - name: integers and fractions compare freely
    events:
      - { tool: small, arguments: { n: 100.0 }, expect: { decision: approved } }
      - { tool: small, arguments: { n: 100.5 }, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: capped, arguments: { n: 100 }, expect: { decision: approved } }
      - { tool: capped, arguments: { n: 101 }, expect: { decision: denied, reason_code: prohibited } }
  - name: list membership mixes numbers
    events:
      - { tool: checked, arguments: { n: 1.0 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: checked, arguments: { n: 2.5 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: checked, arguments: { n: 2 }, expect: { decision: approved } }
  - name: arithmetic mixes numbers
    events:
      - { tool: sum, arguments: { n: 4, price: 2.5 }, expect: { decision: approved } }
      - { tool: sum, arguments: { n: 5, price: 2.5 }, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: a number that a double cannot hold cannot be evaluated
    events:
      - { raw: '{"tool": "capped", "arguments": {"n": 100.00000000000000000001}}', expect: { decision: denied, reason_code: rule_error } }
      - { raw: '{"tool": "small", "arguments": {"n": 100.00000000000000000001}}',
          expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { raw: '{"tool": "capped", "arguments": {"n": 1e-400}}', expect: { decision: denied, reason_code: rule_error } }
  - name: ordinary decimals and exponents can be evaluated
    events:
      - { raw: '{"tool": "capped", "arguments": {"n": 0.10}}', expect: { decision: approved } }
      - { raw: '{"tool": "capped", "arguments": {"n": 1.01e2}}', expect: { decision: denied, reason_code: prohibited } }
  - name: an inexact number that no rule reads does no harm
    events:
      - { raw: '{"tool": "capped", "arguments": {"n": 1, "other": 0.12345678901234567890123}}', expect: { decision: approved } }
  - name: a condition that errors never approves
    events:
      - { tool: small, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: capped, arguments: { n: "5" }, expect: { decision: denied, reason_code: rule_error, policy_rule_cited: cap } }
      - { tool: capped, arguments: { n: null }, expect: { decision: denied, reason_code: rule_error } }
  - name: a confirm rule that errors holds the call
    events:
      - { tool: checked, arguments: {}, expect: { decision: requires_confirmation, reason_code: confirmation_rule, policy_rule_cited: check } }
  - name: now is the event's time
    events:
      - { tool: office, time: "2027-01-04T08:59:59Z", arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: office, time: "2027-01-04T10:00:00+01:00", arguments: {}, expect: { decision: approved } }
      - { tool: office, time: "2027-01-04T17:00:00Z", arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: the principal's attributes and the context
    events:
      - { tool: regional, context: { region: north }, arguments: {}, expect: { decision: approved } }
      - { tool: regional, context: { region: south }, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: regional, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: the tool's name
    events:
      - { tool: self_test, arguments: {}, expect: { decision: approved } }
      - { tool: self_destruct, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: a call in flight is an approved tool until it fails
    events:
      - { tool: after_job, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: job, call_id: k1, arguments: {} }
      - { tool: after_job, arguments: {}, expect: { decision: approved } }
      - { type: result, tool: job, call_id: k1, is_error: true, content: timed out }
      - { tool: after_job, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: error_when marks a call as failed
    events:
      - { tool: job, arguments: {} }
      - { type: result, tool: job, content: { status: failed } }
      - { tool: after_job, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: job, arguments: {} }
      - { type: result, tool: job, content: { status: done } }
      - { tool: after_job, arguments: {}, expect: { decision: approved } }
  - name: error_when reads JSON text
    events:
      - { tool: job, arguments: {} }
      - { type: result, tool: job, content: '{"status": "failed"}' }
      - { tool: after_job, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: a later failure does not undo a success
    events:
      - { tool: job, arguments: {} }
      - { type: result, tool: job, content: { status: done } }
      - { tool: job, arguments: {} }
      - { type: result, tool: job, content: { status: failed } }
      - { tool: after_job, arguments: {}, expect: { decision: approved } }
  - name: a held call is not an approved tool
    events:
      - { tool: job, risk_level: critical, arguments: {}, expect: { decision: requires_confirmation, reason_code: critical_risk } }
      - { tool: after_job, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: the last result replaces the one before
    events:
      - { tool: probe, arguments: { id: 1 } }
      - { type: result, tool: probe, content: '{"level": 2}' }
      - { tool: after_probe, arguments: {}, expect: { decision: approved } }
      - { tool: probe, arguments: { id: 1 } }
      - { type: result, tool: probe, content: { level: 1 } }
      - { tool: after_probe, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: denied calls are in the history
    events:
      - { tool: after_denial, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: capped, arguments: { n: 101 }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: after_denial, arguments: {}, expect: { decision: approved } }
  - name: a result without an id belongs to the oldest open call
    events:
      - { tool: probe, arguments: { id: 1 } }
      - { tool: probe, arguments: { id: 2 } }
      - { type: result, tool: probe, content: { level: 2 } }
      - { tool: after_success, arguments: { id: 1 }, expect: { decision: approved } }
      - { tool: after_success, arguments: { id: 2 }, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: results with ids may come in any order
    events:
      - { tool: probe, call_id: k1, arguments: { id: 1 } }
      - { tool: probe, call_id: k2, arguments: { id: 2 } }
      - { type: result, tool: probe, call_id: k2, content: { level: 2 } }
      - { type: result, tool: probe, call_id: k1, content: { level: 1 } }
      - { tool: after_success, arguments: { id: 1 }, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: after_success, arguments: { id: 2 }, expect: { decision: approved } }
  - name: history ends with the session
    events:
      - { tool: job, time: "2027-01-04T09:00:00Z", arguments: {} }
      - { tool: after_job, time: "2027-01-05T09:00:01Z", arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: only the last input counts
    events:
      - { type: input, text: I would like apples. }
      - { tool: echo, arguments: { word: apples }, expect: { decision: approved } }
      - { type: input, text: Make that pears. }
      - { tool: echo, arguments: { word: apples }, expect: { decision: requires_confirmation, reason_code: not_covered } }
  - name: paths inside the folder
    events:
      - { tool: open, arguments: { path: /srv/app }, expect: { decision: approved } }
      - { tool: open, arguments: { path: /srv/app/a/../b.txt }, expect: { decision: approved } }
      - { tool: open, arguments: { path: /srv//app/./..data }, expect: { decision: approved } }
  - name: paths outside the folder
    events:
      - { tool: open, arguments: { path: /srv/app/../other }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: open, arguments: { path: /srv/application }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: open, arguments: { path: ../other }, expect: { decision: denied } }
      - { tool: open, arguments: { path: ~/notes }, expect: { decision: denied } }
      - { tool: open, arguments: { path: 7 }, expect: { decision: denied, reason_code: rule_error } }
  - name: a host ignores case, port and path
    events:
      - { tool: fetch, arguments: { url: "https://SHOP.example:8443/a?b=c" }, expect: { decision: approved } }
  - name: hosts that only resemble ours
    events:
      - { tool: fetch, arguments: { url: "https://shop.example@other.example/" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: fetch, arguments: { url: "https://shop.example.other.example/" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: fetch, arguments: { url: "https://other.example/#shop.example" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: fetch, arguments: { url: not a url }, expect: { decision: denied, reason_code: rule_error } }
  - name: pipelines and quoted text of allowed programs
    events:
      - { tool: shell, arguments: { line: "ls -l | cat && echo 'rm x; rm y'" }, expect: { decision: approved } }
      - { tool: shell, arguments: { line: "l's' # rm x" }, expect: { decision: approved } }
  - name: a program after a separator
    events:
      - { tool: shell, arguments: { line: "ls; rm x" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: shell, arguments: { line: "ls\nrm x" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: shell, arguments: { line: "ls & rm x" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: shell, arguments: { line: "if ls; then rm x; fi" }, expect: { decision: denied } }
  - name: a program inside a substitution
    events:
      - { tool: shell, arguments: { line: 'echo "$(rm x)"' }, expect: { decision: denied } }
      - { tool: shell, arguments: { line: "echo `rm x`" }, expect: { decision: denied } }
      - { tool: shell, arguments: { line: "cat <(rm x)" }, expect: { decision: denied } }
      - { tool: shell, arguments: { line: "A=$(rm x) ls" }, expect: { decision: denied } }
      - { tool: shell, arguments: { line: "echo ${A:-$(rm x)}" }, expect: { decision: denied } }
      - { tool: shell, arguments: { line: "cat <<END\n$(rm x)\nEND" }, expect: { decision: denied } }
  - name: a shell line that cannot be read
    events:
      - { tool: shell, arguments: { line: "echo 'open" }, expect: { decision: denied, reason_code: rule_error } }
      - { tool: shell, arguments: { line: "$PROGRAM x" }, expect: { decision: denied } }
  - name: queries that only read
    events:
      - { tool: query, arguments: { q: "select * from orders where note = 'drop table payroll'" }, expect: { decision: approved } }
      - { tool: query, arguments: { q: "WITH o AS (SELECT 1) SELECT * FROM o;" }, expect: { decision: approved } }
  - name: writes that start like reads
    events:
      - { tool: query, arguments: { q: "SELECT 1; DELETE FROM orders" }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: query, arguments: { q: "SELECT * INTO copy FROM orders" }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: query, arguments: { q: "WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d" },
          expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: query, arguments: { q: "EXPLAIN ANALYZE DELETE FROM orders" },
          expect: { decision: requires_confirmation, reason_code: rule_conflict } }
  - name: tables in joins, subqueries and writes
    events:
      - { tool: query, arguments: { q: "SELECT * FROM orders o JOIN payroll p ON o.id = p.id" },
          expect: { decision: denied, reason_code: prohibited } }
      - { tool: query, arguments: { q: "SELECT (SELECT max(pay) FROM payroll)" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: query, arguments: { q: "DROP TABLE payroll" }, expect: { decision: denied, reason_code: prohibited } }
  - name: a table under another spelling
    events:
      - { tool: query, arguments: { q: "SELECT * FROM PAYROLL" }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: query, arguments: { q: 'SELECT * FROM "payroll"' }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: query, arguments: { q: "SELECT * FROM public.payroll" }, expect: { decision: denied, reason_code: prohibited } }
  - name: a query that cannot be read
    events:
      - { tool: query, arguments: { q: "SELEC * FORM orders" }, expect: { decision: denied, reason_code: rule_error } }
  - name: read_when makes some calls reads
    events:
      - { tool: db, risk_level: critical, arguments: { q: SELECT 1 }, expect: { decision: approved } }
      - { tool: db, arguments: { q: DELETE FROM orders }, expect: { decision: requires_confirmation, reason_code: critical_risk } }
      - { tool: db, arguments: { q: "???" }, expect: { decision: requires_confirmation, reason_code: critical_risk } }
