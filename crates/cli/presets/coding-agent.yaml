# For Claude Code, Codex, Cursor and Gemini CLI. Switch it on with `toolbooth hook install HOST`.
#
# Everyday work passes in silence. Each rule below asks you about one kind of hazard, on any tool of any host or
# MCP server. `hazards.KIND` lists the paths, hosts or commands of that kind in a call, so an exception is one line:
#
#   when: hazards.egress.exists(host, host != 'staging.example.com')
#
# To refuse outright, change `confirm` to `deny` and drop `by`. To stop asking, delete the rule.
version: coding-agent-1

# Prompts are your own words, so they are neither screened nor read for requests about personal data.
screening: off
privacy: { data_subject_requests: false, retention: 30d }
# An agent reads untrusted text all day, so the rules ask whatever it has read.
flow: off

tools:
  # Files reach the agent byte for byte: a mask would be written back, or stop an edit.
  "*": { mask: [] }

  # When what these return reads like planted instructions, the agent is warned and the text stays.
  Read: &reads { effect: read, mask: [], screening: medium, screen_arguments: false, on_flag: annotate }
  Grep: *reads
  ReadMcpResourceTool: *reads
  WebFetch: *reads
  WebSearch: *reads
  read_file: *reads
  read_many_files: *reads
  grep_search: *reads
  read_mcp_resource: *reads
  web_fetch: *reads
  google_web_search: *reads
  Bash: &runs { mask: [private_key], screening: medium, screen_arguments: false, on_flag: annotate }
  PowerShell: *runs
  Monitor: *runs
  Shell: *runs
  run_shell_command: *runs
  "mcp_*": *runs
  "MCP:*": *runs

rules:
  - { id: everyday-work, action: allow, tools: ["*"] }

  - id: destructive
    description: it deletes or discards what a build cannot make again
    when: hazards.destructive != []
    <<: &ask { action: confirm, by: user, tools: ["*"] }

  - id: privilege
    description: it takes or grants more rights
    when: hazards.privilege != []
    <<: *ask

  - id: credentials
    description: it reads keys, tokens or passwords
    when: hazards.credentials != []
    <<: *ask

  - id: force-push
    description: it rewrites or deletes history on a remote
    when: hazards.force_push != []
    <<: *ask

  - id: egress
    description: it sends data off this machine
    when: hazards.egress != []
    <<: *ask

  - id: release
    description: it publishes, deploys or merges
    when: hazards.release != []
    <<: *ask

  - id: outside-project
    description: it changes files or settings beyond the project's own
    when: hazards.outside != []
    <<: *ask

  - id: opaque
    description: what it would do is known only when it runs
    when: hazards.opaque != []
    <<: *ask

  - id: keep-the-guard
    action: deny
    tools: ["*"]
    when: hazards.tampering != []
    message: >-
      This would answer a review, or change or remove toolbooth's policy, store or hooks. Only the user does that.
      Do not work around it; tell the user what you need.
