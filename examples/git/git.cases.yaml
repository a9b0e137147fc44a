# `&name` labels a value where it first appears, and `*name` repeats it.
policy: toolbooth.yaml
principal: { id: me, project: /home/me/app }
scenarios:
  - name: any repository is read
    events:
      - { tool: git_status, arguments: { repo_path: /home/me/app }, expect: &read { decision: approved, policy_rule_cited: reads } }
      - { tool: git_diff_staged, arguments: { repo_path: /home/me/other }, expect: *read }
  - name: everyday work in the project passes
    events:
      - { tool: git_create_branch, arguments: { repo_path: /home/me/app, branch_name: fix/login }, expect: &work { decision: approved, policy_rule_cited: everyday-work } }
      - { tool: git_checkout, arguments: { repo_path: ., branch_name: fix/login }, context: { cwd: /home/me/app }, expect: *work }
      - { tool: git_add, arguments: { repo_path: /home/me/app, files: [src/login.rs, .env.example] }, expect: *work }
      - { tool: git_commit, arguments: { repo_path: /home/me/app, message: Fix the login }, expect: *work }
  - name: work in another repository waits
    events:
      - { tool: git_commit, arguments: { repo_path: /home/me/other, message: Fix }, expect: &outside { decision: requires_confirmation, reason_code: not_covered } }
      - { tool: git_commit, arguments: { repo_path: /home/me/app/../other, message: Fix }, expect: *outside }
  - name: secrets stay out of git
    events:
      - { tool: git_add, arguments: { repo_path: /home/me/app, files: [README.md, .env] }, expect: &secret { decision: denied, policy_rule_cited: no-secrets } }
      - { tool: git_add, arguments: { repo_path: /home/me/app, files: [keys/id_ed25519] }, expect: *secret }
  - name: a release branch waits
    events:
      - { tool: git_create_branch, arguments: { repo_path: /home/me/app, branch_name: release/2.0 }, expect: { decision: requires_confirmation, policy_rule_cited: release-branches } }
  - name: unstaging waits
    events:
      - { tool: git_reset, arguments: { repo_path: /home/me/app }, expect: { decision: requires_confirmation, policy_rule_cited: unstaging } }
  - name: a link from the log may go into a commit message
    events:
      - { tool: git_log, arguments: { repo_path: /home/me/app } }
      - { type: result, tool: git_log, content: "Fix the parser, as in https://tracker.example/41" }
      - { tool: git_commit, arguments: { repo_path: /home/me/app, message: "Follow up https://tracker.example/41" }, expect: *work }
