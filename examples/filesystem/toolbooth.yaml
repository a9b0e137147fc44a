# For @modelcontextprotocol/server-filesystem. Reading, and editing inside your project, pass in silence.
# Changes anywhere else wait for a person. Credentials and card numbers in what is read are masked.
#
#   toolbooth mcp --policy toolbooth.yaml --attribute project=/home/me/app -- \
#     mcp-server-filesystem /home/me/app /home/me/notes
#
# Give the server the project as its first folder: that is where it looks for a relative path.
version: filesystem-1

tools:
  "read_*": { effect: read }
  read_multiple_files: { effect: read }
  read_media_file: { effect: read }
  "list_*": { effect: read }
  directory_tree: { effect: read }
  search_files: { effect: read }
  get_file_info: { effect: read }
  # What is written inside the project goes nowhere, so it may hold URLs, whatever was read before.
  write_file: &local
    targets: [path]
    grounded_when: &in-project >-
      path_within((arguments.path.matches("^[/~]") ? "" : principal.project + "/") + arguments.path, principal.project)
  edit_file: *local
  create_directory: *local
  move_file:
    targets: [source, destination]
    grounded_when: &both-in-project >-
      [arguments.source, arguments.destination].all(path,
        path_within((path.matches("^[/~]") ? "" : principal.project + "/") + path, principal.project))

rules:
  - { id: reads, action: allow, tools: ["read_*", "list_*", directory_tree, search_files, get_file_info] }
  - { id: edits, action: allow, tools: [write_file, edit_file, create_directory], when: *in-project }
  - { id: moves, action: allow, tools: [move_file], when: *both-in-project }

  - id: no-secrets
    action: deny
    tools: ["read_*", write_file, edit_file, move_file]
    when: >-
      (tool == "read_multiple_files" ? arguments.paths
        : tool == "move_file" ? [arguments.source, arguments.destination] : [arguments.path])
      .exists(path, path.matches(r"(?i)(^|/)(\.env(\.local|\.production)?|\.ssh|\.aws|id_rsa|id_ed25519)(/|$)"))
    message: This file holds secrets. Ask the user for what you need from it.

  # This tool returns any file in base64, which is neither masked nor screened.
  - id: media-only
    action: deny
    tools: [read_media_file]
    when: '!arguments.path.matches(r"(?i)\.(png|jpe?g|gif|webp|bmp|mp3|wav|ogg|flac)$")'
    message: Read this file with read_text_file.

  - id: runs-by-itself
    description: git, CI or an agent's host acts on this file
    action: confirm
    tools: [write_file, edit_file, move_file]
    when: >-
      (tool == "move_file" ? [arguments.source, arguments.destination] : [arguments.path])
      .exists(path, path.matches(r"(?i)(^|/)(\.git|\.github|\.vscode|\.cursor|\.claude|\.mcp\.json|toolbooth\.yaml)(/|$)"))
