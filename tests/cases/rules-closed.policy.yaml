# No roles, and the other value of each switch.
default: deny
on_conflict: confirm
on_warning: confirm
justification: required

tools:
  uncovered: { justification: optional }
  contested: { justification: optional }
  banned: { justification: optional }
  note: { justification: optional }
  save: {}
  profile: { effect: read, access_level: pii }
  chart: { effect: read, access_level: phi }

rules:
  - { id: open, action: allow, tools: [contested, note, save, profile, chart] }
  - { id: shut, action: deny, tools: [contested, banned], when: "arguments.n > 0" }

business_rules:
  - { rule_id: W-1, rule_description: A note has a title, tools: [note], field_path: title, operator: exists, severity: warning, policy_reference: DOC-1 }
