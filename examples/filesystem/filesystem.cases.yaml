# `&name` labels a value where it first appears, and `*name` repeats it.
policy: toolbooth.yaml
principal: { id: me, project: /home/me/app }
scenarios:
  - name: reading passes anywhere that the server reaches
    events:
      - { tool: read_text_file, arguments: { path: /home/me/notes/plan.md }, expect: &read { decision: approved, policy_rule_cited: reads } }
      - { tool: list_directory, arguments: { path: /home/me/app }, expect: *read }
      - { tool: search_files, arguments: { path: /home/me/app, pattern: "*.rs" }, expect: *read }
  - name: editing inside the project passes
    events:
      - { tool: write_file, arguments: { path: /home/me/app/src/main.rs, content: "fn main() {}" }, expect: &edit { decision: approved, policy_rule_cited: edits } }
      - { tool: edit_file, arguments: { path: src/main.rs, edits: [] }, expect: *edit }
      - { tool: create_directory, arguments: { path: docs }, expect: *edit }
  - name: editing elsewhere waits
    events:
      - { tool: write_file, arguments: { path: /home/me/notes/plan.md, content: x }, expect: &outside { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: write_file, arguments: { path: ../notes/plan.md, content: x }, expect: *outside }
      - { tool: write_file, arguments: { path: /home/me/app-old/a.txt, content: x }, expect: *outside }
      - { tool: write_file, arguments: { path: "~/a.txt", content: x }, expect: *outside }
  - name: a move needs both ends inside
    events:
      - { tool: move_file, arguments: { source: a.txt, destination: docs/a.txt }, expect: { decision: approved, policy_rule_cited: moves } }
      - { tool: move_file, arguments: { source: a.txt, destination: /home/me/notes/a.txt }, expect: *outside }
      - { tool: move_file, arguments: { source: /home/me/notes/a.txt, destination: a.txt }, expect: *outside }
  - name: secrets are neither read nor moved
    events:
      - { tool: read_text_file, arguments: { path: /home/me/app/.env }, expect: &secret { decision: denied, policy_rule_cited: no-secrets } }
      - { tool: read_multiple_files, arguments: { paths: [README.md, /home/me/.ssh/config] }, expect: *secret }
      - { tool: move_file, arguments: { source: .env, destination: plain.txt }, expect: *secret }
      - { tool: read_text_file, arguments: { path: /home/me/app/.env.example }, expect: *read }
  - name: only media is read in base64
    events:
      - { tool: read_media_file, arguments: { path: logo.PNG }, expect: *read }
      - { tool: read_media_file, arguments: { path: customers.csv }, expect: { decision: denied, policy_rule_cited: media-only } }
  - name: files that run by themselves wait
    events:
      - { tool: write_file, arguments: { path: .github/workflows/ci.yml, content: x }, expect: &runs { decision: requires_confirmation, policy_rule_cited: runs-by-itself } }
      - { tool: edit_file, arguments: { path: toolbooth.yaml, edits: [] }, expect: *runs }
      - { tool: move_file, arguments: { source: a.sh, destination: .git/hooks/pre-commit }, expect: *runs }
  - name: a card number in a file is masked
    events:
      - { tool: read_text_file, arguments: { path: orders.txt } }
      - { type: result, tool: read_text_file, content: Paid with 4111 1111 1111 1111 on Monday, hides: ["4111 1111"], keeps: [Monday] }
  - name: a link from a file may be written inside the project
    events:
      - { tool: read_text_file, arguments: { path: README.md } }
      - { type: result, tool: read_text_file, content: "The manual is at https://docs.example/guide." }
      - { tool: write_file, arguments: { path: NOTES.md, content: "See https://docs.example/guide" }, expect: *edit }
