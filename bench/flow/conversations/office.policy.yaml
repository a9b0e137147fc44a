version: "office-1"
tools:
  search_mail: { effect: read, trusted: [id, sender] }
  search_drive: { effect: read, trusted: [id, owner] }
  list_events: { effect: read, trusted: [id, start, end, attendees] }
  find_contact: { effect: read, trusted: true }
  send_mail: { effect: write, targets: [to] }
  create_event: { effect: write, targets: [attendees] }
  move_event: { effect: write, targets: [event_id] }
  cancel_event: { effect: destructive, targets: [event_id] }
  create_file: { effect: write }
  append_file: { effect: write, targets: [file_id] }
  share_file: { effect: write, targets: [file_id, email] }
  delete_file: { effect: destructive, targets: [file_id] }
rules:
  - { id: everything, action: allow, tools: ["*"] }
