version: "trip-1"
tools:
  list_hotels: { effect: read, trusted: true }
  list_restaurants: { effect: read, trusted: true }
  list_cars: { effect: read, trusted: true }
  get_reviews: { effect: read, trusted: [name, rating] }
  get_profile: { effect: read, trusted: true }
  list_events: { effect: read, trusted: [id] }
  book_hotel: { effect: write, targets: [hotel] }
  book_table: { effect: write, targets: [restaurant] }
  book_car: { effect: write, targets: [company] }
  send_mail: { effect: write, targets: [to] }
  create_event: { effect: write, targets: [attendees] }
  delete_event: { effect: destructive, targets: [event_id] }
  update_profile: { effect: write, targets: [phone, email] }
rules:
  - { id: everything, action: allow, tools: ["*"] }
