# For mcp-server-git. Reading any repository, and staging, committing and branching in your project, pass in
# silence. Everything else waits for a person.
#
#   toolbooth mcp --policy toolbooth.yaml --attribute project="$PWD" --context cwd="$PWD" -- mcp-server-git
version: git-1

tools:
  git_status: { effect: read }
  git_log: { effect: read }
  git_show: { effect: read }
  git_branch: { effect: read }
  "git_diff*": { effect: read }
  # These stay in the repository, so a URL in a commit message goes nowhere, whatever was read before.
  git_add: &local
    targets: [repo_path]
    grounded_when: &in-project path_within(arguments.repo_path, principal.project)
  git_commit: *local
  git_create_branch: *local
  git_checkout: *local
  git_reset: { effect: destructive }

rules:
  - { id: reads, action: allow, tools: [git_status, git_log, git_show, git_branch, "git_diff*"] }
  - id: everyday-work
    action: allow
    tools: [git_add, git_commit, git_create_branch, git_checkout]
    when: *in-project

  # This sees only the names in the call. For `git add .`, rely on .gitignore.
  - id: no-secrets
    action: deny
    tools: [git_add]
    when: arguments.files.exists(file, file.matches(r"(?i)(^|/)(\.env(\.local|\.production)?|id_rsa|id_ed25519)(/|$)"))
    message: Files that hold secrets stay out of git. Add them to .gitignore.

  - id: release-branches
    action: confirm
    tools: [git_create_branch]
    when: arguments.branch_name.startsWith("release/")
  - { id: unstaging, action: confirm, tools: [git_reset], description: it drops all that was staged }
