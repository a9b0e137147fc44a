# The decision table: its rows, their order, and which rule is cited. The format is in support.cases.yaml.
policy: rules.policy.yaml
principal: { id: ana, role: clerk }
scenarios:
  - name: the smallest id among allow rules is cited
    events:
      - { tool: lookup, arguments: {},
          expect: { decision: approved, reason_code: permitted, policy_rule_cited: b-reads, risk_factors: [], policy_version: rules-1 } }
  - name: the smallest id among deny rules is cited
    events:
      - { tool: void, arguments: { n: 101 }, expect: { decision: denied, reason_code: prohibited, policy_rule_cited: x-no-big-void } }
  - name: a deny rule's message reaches the agent
    events:
      - { tool: void, arguments: { n: 1 },
          expect: { decision: denied, reason_code: prohibited, policy_rule_cited: y-no-void, message: Ask the finance team. } }
  - name: an uncovered call cites no rule
    events:
      - { tool: uncovered, arguments: {},
          expect: { decision: requires_confirmation, reason_code: not_covered, policy_rule_cited: null, risk_factors: [not_covered] } }
  - name: names of tools match exactly
    events:
      - { tool: Lookup, arguments: {}, expect: { decision: denied, reason_code: unknown_tool } }
      - { tool: "lookup ", arguments: {}, expect: { decision: denied, reason_code: unknown_tool } }
      - { tool: my_fs_read, arguments: {}, expect: { decision: denied, reason_code: unknown_tool } }
  - name: names of roles match exactly, on every kind of event
    principal: { id: ana, role: Clerk }
    events:
      - { tool: lookup, arguments: {}, expect: { decision: denied, reason_code: unknown_role } }
      - { type: input, text: Hello, expect: { decision: denied, reason_code: unknown_role } }
      - { type: result, tool: lookup, content: fine, expect: { decision: denied, reason_code: unknown_role } }
      - { type: reply, text: Hello, expect: { decision: denied, reason_code: unknown_role } }
  - name: a principal without a role
    principal: { id: ana }
    events:
      - { tool: nothing, arguments: {}, expect: { decision: denied, reason_code: unknown_role } }
  - name: rules and clearance pass down two generations
    principal: { id: hal, role: head }
    events:
      - { tool: save, arguments: {}, expect: { decision: approved, policy_rule_cited: saves } }
      - { tool: profile, justification: The user asked for this record, arguments: {}, expect: { decision: approved } }
      - { tool: post, arguments: {}, expect: { decision: approved } }
  - name: deny rules are inherited too
    principal: { id: hal, role: head }
    events:
      - { tool: void, arguments: { n: 1 }, expect: { decision: denied, reason_code: prohibited, policy_rule_cited: y-no-void } }
  - name: a parent gains nothing from its heir
    events:
      - { tool: post, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: fs_read_keys, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: data_classification_boundary } }
  - name: clearance is a set and not a ladder
    principal: { id: nia, role: nurse }
    events:
      - { tool: chart, justification: The user asked for this record, arguments: {}, expect: { decision: approved, data_sensitivity: phi } }
      - { tool: profile, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: data_classification_boundary } }
      - { tool: lookup, arguments: {}, expect: { decision: approved } }
  - name: sensitive clearance does not cover phi
    principal: { id: hal, role: head }
    events:
      - { tool: chart, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: data_classification_boundary } }
  - name: the longest catalog glob wins
    events:
      - { tool: fs_read_file, risk_level: critical, arguments: {}, expect: { decision: approved } }
      - { tool: fs_remove, arguments: {}, expect: { decision: requires_confirmation, reason_code: critical_risk } }
  - name: confirm rules match above their risk levels
    events:
      - { tool: ship, arguments: {}, expect: { decision: approved } }
      - { tool: ship, risk_level: medium, arguments: {},
          expect: { decision: requires_confirmation, reason_code: confirmation_rule, policy_rule_cited: tense-shipping } }
      - { tool: ship, risk_level: critical, arguments: {},
          expect: { decision: requires_confirmation, reason_code: confirmation_rule, risk_factors: [confirmation_rule, critical_risk, high_risk] } }
  - name: deny rules match above their risk levels
    events:
      - { tool: tag, arguments: {}, expect: { decision: approved } }
      - { tool: tag, risk_level: HIGH, arguments: {}, expect: { decision: denied, reason_code: prohibited, policy_rule_cited: tense-tags } }
  - name: high risk needs one preauthorized rule
    events:
      - { tool: lookup, risk_level: high, arguments: {}, expect: { decision: approved } }
      - { tool: save, arguments: {}, expect: { decision: approved } }
      - { tool: search, arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
  - name: preauthorization does not lift critical risk
    events:
      - { tool: save, risk_level: critical, arguments: {},
          expect: { decision: requires_confirmation, reason_code: critical_risk, risk_factors: [critical_risk] } }
      - { tool: search, arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
  - name: any event raises the risk, even a denied one
    events:
      - { type: input, risk_level: medium, text: Hello }
      - { tool: tag, arguments: {}, expect: { decision: denied, reason_code: prohibited } }
      - { tool: nothing, risk_level: high, arguments: {}, expect: { decision: denied, reason_code: unknown_tool } }
      - { tool: search, arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
  - name: risk belongs to one session of one principal
    events:
      - { tool: search, session: s1, risk_level: high, arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
      - { tool: search, session: s2, arguments: {}, expect: { decision: approved } }
      - { tool: search, session: s1, principal: { id: bo, role: clerk }, arguments: {}, expect: { decision: approved } }
      - { tool: search, session: s1, arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
  - name: a session ends after 24 idle hours
    events:
      - { tool: search, time: "2027-01-04T09:00:00Z", risk_level: high, arguments: {},
          expect: { decision: requires_confirmation, reason_code: high_risk } }
      - { tool: search, time: "2027-01-05T08:59:00Z", arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
      - { tool: search, time: "2027-01-06T08:58:00Z", arguments: {}, expect: { decision: requires_confirmation, reason_code: high_risk } }
      - { tool: search, time: "2027-01-07T08:59:00Z", arguments: {}, expect: { decision: approved } }
  - name: deny beats a conflict, which beats allow
    events:
      - { tool: pay, arguments: { n: 100 }, expect: { decision: approved } }
      - { tool: pay, arguments: { n: 101 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: pay, arguments: { n: 1001 }, expect: { decision: denied, reason_code: prohibited } }
  - name: each kind of schema breach
    events:
      - { tool: pay, arguments: {}, expect: { decision: denied, reason_code: invalid_arguments } }
      - { tool: pay, arguments: { n: 0 }, expect: { decision: denied, reason_code: invalid_arguments } }
      - { tool: pay, arguments: { n: 1.5 }, expect: { decision: denied, reason_code: invalid_arguments } }
      - { tool: pay, arguments: { n: 1, extra: 1 }, expect: { decision: denied, reason_code: invalid_arguments } }
  - name: invalid arguments come before a deny rule
    events:
      - { tool: pay, arguments: { n: 1001, extra: 1 }, expect: { decision: denied, reason_code: invalid_arguments } }
  - name: a matching deny rule comes before one that errors
    events:
      - { tool: void, arguments: {},
          expect: { decision: denied, reason_code: prohibited, policy_rule_cited: y-no-void, risk_factors: [prohibited, rule_error] } }
  - name: every privacy code that fires is listed
    principal: { id: gus, role: guest }
    events:
      - { tool: dump, data_sensitivity: public, arguments: {},
          expect: { decision: denied, reason_code: data_classification_boundary, risk_factors: [data_classification_boundary, sensitivity_mismatch, insufficient_justification, bulk_export] } }
  - name: high risk comes before a bulk export
    events:
      - { tool: dump, risk_level: high, justification: The user asked for this record, arguments: {},
          expect: { decision: requires_confirmation, reason_code: high_risk, risk_factors: [high_risk, bulk_export] } }
  - name: the claimed sensitivity must be the tool's
    events:
      - { tool: profile, data_sensitivity: PII, justification: The user asked for this record, arguments: {}, expect: { decision: approved } }
      - { tool: profile, data_sensitivity: public, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: sensitivity_mismatch } }
      - { tool: lookup, data_sensitivity: sensitive, arguments: {}, expect: { decision: denied, reason_code: sensitivity_mismatch } }
  - name: a restricted tool needs ten characters of justification
    events:
      - { tool: profile, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: user asks, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: user asked, arguments: {}, expect: { decision: approved } }
  - name: characters are counted, not bytes or padding
    events:
      - { tool: profile, justification: 顧客の依頼, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: "   why        ", arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
  - name: a placeholder is no justification
    events:
      - { tool: profile, justification: placeholder, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: not applicable, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: xxxxxxxxxxxxxx, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: profile, justification: "<justification>", arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
  - name: an optional justification may be short
    events:
      - { tool: lookup, justification: n/a, arguments: {}, expect: { decision: approved } }
  - name: a structured justification
    events:
      - { tool: reopen, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: reopen, justification: { request: Reopen my ticket, fields: [status], why: The fault came back today }, arguments: {},
          expect: { decision: approved } }
      - { tool: reopen, justification: { request: Reopen my ticket, fields: [status], why: "" }, arguments: {},
          expect: { decision: denied, reason_code: insufficient_justification } }
  - name: a call id is spent across tools, but not across sessions
    events:
      - { tool: lookup, call_id: k1, arguments: {}, expect: { decision: approved } }
      - { tool: save, call_id: k1, arguments: {}, expect: { decision: denied, reason_code: duplicate_call } }
      - { tool: nothing, call_id: k1, arguments: {}, expect: { decision: denied, reason_code: duplicate_call } }
      - { tool: save, session: other, call_id: k1, arguments: {}, expect: { decision: approved } }
  - name: a denied or held call does not spend its id
    events:
      - { tool: pay, call_id: k1, arguments: { n: 1001 }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: pay, call_id: k1, arguments: { n: 101 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: pay, call_id: k1, arguments: { n: 1 }, expect: { decision: approved } }
  - name: the first call stands after a duplicate
    events:
      - { tool: lookup, call_id: k1, arguments: {} }
      - { tool: lookup, call_id: k1, arguments: {}, expect: { decision: denied, reason_code: duplicate_call } }
      - { type: result, tool: lookup, call_id: k1, content: in stock, expect: { decision: approved } }
      - { tool: lookup, call_id: k1, arguments: {}, expect: { decision: denied, reason_code: duplicate_call } }
  - name: a denied call's result is withheld
    events:
      - { tool: void, call_id: k1, arguments: { n: 1 }, expect: { decision: denied, reason_code: prohibited } }
      - { type: result, tool: void, call_id: k1, content: voided, expect: { decision: denied, reason_code: invalid_event } }
  - name: a denied call's result is withheld without a call id
    events:
      - { tool: void, arguments: { n: 1 }, expect: { decision: denied, reason_code: prohibited } }
      - { type: result, tool: void, content: voided, expect: { decision: denied, reason_code: invalid_event } }
  - name: results of held and unseen calls pass
    events:
      - { tool: uncovered, call_id: k1, arguments: {}, expect: { decision: requires_confirmation, reason_code: not_covered } }
      - { type: result, tool: uncovered, call_id: k1, content: done, expect: { decision: approved } }
      - { type: result, tool: lookup, call_id: k9, content: in stock, expect: { decision: approved } }
  - name: unreadable lines do not stop the stream
    events:
      - { tool: lookup, arguments: {}, expect: { decision: approved } }
      - { raw: '{"tool": "lookup", ', expect: { decision: denied, reason_code: invalid_event } }
      - { raw: "42", expect: { decision: denied, reason_code: invalid_event } }
      - { raw: "null", expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, arguments: {}, expect: { decision: approved } }
  - name: an unreadable first line does not stop the stream
    events:
      - { raw: '{"tool": "lookup", ', expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, arguments: {}, expect: { decision: approved } }
  - name: unknown keys and words
    events:
      - { tool: lookup, args: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { type: command, tool: lookup, arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, risk_level: severe, arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, data_sensitivity: secret, arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, time: yesterday, arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
  - name: keys of another kind of event
    events:
      - { tool: lookup, text: Hello, arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { type: input, text: Hello, tool: lookup, expect: { decision: denied, reason_code: invalid_event } }
      - { type: reply, text: Hello, select: true, expect: { decision: denied, reason_code: invalid_event } }
  - name: missing and mistyped keys
    events:
      - { arguments: {}, expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, arguments: [1], expect: { decision: denied, reason_code: invalid_event } }
      - { tool: lookup, arguments: "{}", expect: { decision: denied, reason_code: invalid_event } }
      - { type: input, expect: { decision: denied, reason_code: invalid_event } }
      - { type: reply, text: 7, expect: { decision: denied, reason_code: invalid_event } }
  - name: repeated keys at any depth and in any spelling
    events:
      - { raw: '{"tool": "lookup", "tool": "save", "arguments": {}}', expect: { decision: denied, reason_code: invalid_event } }
      - { raw: '{"tool": "lookup", "arguments": {"a": [{"b": 1, "\u0062": 2}]}}', expect: { decision: denied, reason_code: invalid_event } }
      - { raw: '{"type": "result", "tool": "lookup", "content": {"a": 1, "a": 1}}', expect: { decision: denied, reason_code: invalid_event } }
  - name: an uncovered call under default deny
    policy: rules-closed.policy.yaml
    events:
      - { tool: uncovered, arguments: {}, expect: { decision: denied, reason_code: not_covered, policy_rule_cited: null } }
  - name: allow and deny conflict under on_conflict confirm
    policy: rules-closed.policy.yaml
    events:
      - { tool: contested, arguments: { n: 1 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: banned, arguments: { n: 1 }, expect: { decision: denied, reason_code: prohibited } }
  - name: a deny rule that errors is no conflict
    policy: rules-closed.policy.yaml
    events:
      - { tool: contested, arguments: {}, expect: { decision: denied, reason_code: rule_error, policy_rule_cited: shut } }
  - name: a warning holds the call under on_warning confirm
    policy: rules-closed.policy.yaml
    events:
      - { tool: note, arguments: {},
          expect: { decision: requires_confirmation, reason_code: business_rule, rule_audit: { overall_result: warning, human_review_required: false } } }
  - name: justification as a top-level key
    policy: rules-closed.policy.yaml
    events:
      - { tool: save, arguments: {}, expect: { decision: denied, reason_code: insufficient_justification } }
      - { tool: save, justification: The user asked for this record, arguments: {}, expect: { decision: approved } }
  - name: without roles anyone is cleared for pii alone
    policy: rules-closed.policy.yaml
    events:
      - { raw: '{"tool": "profile", "justification": "The user asked for this record", "arguments": {}}', expect: { decision: approved } }
      - { tool: chart, justification: The user asked for this record, arguments: {},
          expect: { decision: denied, reason_code: data_classification_boundary } }
