// What the console adds to its plain pages: local times, shortcuts and the live queue.
// Nothing here ever answers a ticket, moves a row or changes which ticket is open.

/** A page's buttons wait this long, so that a double click or a held key cannot answer a ticket unseen. */
const SETTLE_MS = 600;
const HIDDEN_POLL_MS = 30_000;
const RETRY_MS = 5_000;
const PAUSE_MS = 500;

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isShown = (element) => element.getClientRects().length > 0;
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Times

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function relative(time) {
  const minutes = Math.abs(Date.now() - time) / 60_000;
  if (minutes < 1) return "just now";
  let length = `${Math.round(minutes / 1440)} days`;
  if (minutes < 59.5) length = `${Math.round(minutes)} min`;
  else if (minutes < 2880) length = `${Math.round(minutes / 60)} h`;
  return time > Date.now() ? `in ${length}` : `${length} ago`;
}

function showTimes(root = document) {
  for (const element of all("time", root)) {
    const time = new Date(element.dateTime);
    const format = time.getFullYear() === new Date().getFullYear() ? clock : calendar;
    element.textContent = "relative" in element.dataset ? relative(time) : format.format(time);
    element.title = element.dateTime;
  }
}

// Answers

function setAnswering(isOn) {
  for (const button of all("[data-answers] .buttons button")) button.ariaDisabled = String(!isOn);
}

function guardAnswers() {
  const settle = () => {
    one("[data-sent]")?.removeAttribute("data-sent");
    setAnswering(false);
    setTimeout(() => setAnswering(true), SETTLE_MS);
  };
  settle();
  addEventListener("pageshow", (event) => event.persisted && settle());
  one("[data-answers]")?.addEventListener("submit", (event) => {
    if (event.submitter?.ariaDisabled === "true" || one(".stale:not([hidden])")) {
      event.preventDefault();
    } else {
      event.target.dataset.sent = "";
      setAnswering(false);
    }
  });
}

function markStale() {
  const form = one("[data-answers]:not([data-sent])");
  if (!form) return;
  one(".stale", form).hidden = false;
  for (const control of all(".buttons, .note, select", form)) control.inert = true;
}

// Shortcuts

function openNeighbour(step) {
  const rows = all("#queue .rows a").filter((row) => row.ariaCurrent || !row.closest(".closed"));
  const at = rows.findIndex((row) => row.ariaCurrent);
  // Where the list fills the screen, its first ticket is not open yet.
  const isOpen = one(".detail") && isShown(one(".detail"));
  rows[isOpen ? at + step : 0]?.click();
}

function onKey(event) {
  const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select");
  if (event.key === "Enter" && event.repeat && !isTyping) {
    event.preventDefault();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.form?.querySelector("[data-sends]")?.click();
  } else if (event.key === "Escape") {
    document.activeElement.blur();
  }
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || isModified || event.repeat || localStorage.singleKeys === "off") return;
  const key = event.key.toLowerCase();
  // Leaving an edit by a slip of the finger would lose it.
  if ((key === "j" || key === "k") && !one(".editor")) return openNeighbour(key === "j" ? 1 : -1);
  const control = all("[data-key]").find((each) => each.dataset.key === key && isShown(each));
  if (!control) return;
  event.preventDefault();
  // What goes on the record takes two keys: this one chooses, and Enter confirms.
  if (control.form) control.focus({ focusVisible: true, preventScroll: Boolean(control.closest(".bar")) });
  else control.click();
}

function setUpShortcuts() {
  const box = one("#single-keys");
  if (!box) return;
  box.checked = localStorage.singleKeys !== "off";
  box.addEventListener("change", () => localStorage.setItem("singleKeys", box.checked ? "on" : "off"));
  addEventListener("keydown", onKey);
}

// Live parts

/** The element that the server renders at `address`. Once the sign-in has ended, this leaves the page. */
async function fetchPart(address, signal) {
  const response = await fetch(address, { signal });
  if (response.redirected) {
    location.assign(`/console/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  if (!response.ok || response.redirected) throw new Error(`${address} answered ${response.status}`);
  const part = new DOMParser().parseFromString(await response.text(), "text/html").body.firstElementChild;
  showTimes(part);
  return part;
}

/** New rows go to the end, and closed ones keep their place. */
function merge(queue, fresh) {
  const waiting = new Map(all(".rows li", fresh).map((row) => [row.id, row]));
  for (const row of all(".rows li", queue)) {
    const update = waiting.get(row.id);
    row.classList.toggle("closed", !update);
    one(".tally", row).replaceChildren(...(update ? one(".tally", update).childNodes : ["closed"]));
    waiting.delete(row.id);
  }
  for (const row of waiting.values()) row.classList.add("new");
  one(".rows", queue).append(...waiting.values());
  for (const part of all("[data-part]", queue)) {
    part.textContent = one(`[data-part="${part.dataset.part}"]`, fresh).textContent;
  }
  if (fresh.dataset.open !== queue.dataset.open) markStale();
  queue.dataset.version = fresh.dataset.version;
  showCount(fresh.dataset.waiting);
}

function showCount(waiting) {
  document.title = `${waiting === "0" ? "" : `(${waiting}) `}${document.title.replace(/^\(\d+\+?\) /, "")}`;
}

async function followQueue(queue) {
  const connection = one("#connection");
  const say = (text, isLive) => {
    if (connection.textContent !== text) connection.textContent = text;
    connection.className = isLive ? "good" : "bad";
  };
  let turn = new AbortController();
  document.addEventListener("visibilitychange", () => turn.abort());
  showCount(queue.dataset.waiting);
  say("Live", true);
  for (let isBehind = false; ; turn = new AbortController()) {
    const address = new URL(queue.dataset.changes, location.href);
    // With a version the server waits for a change. Hidden tabs must not use up a browser's few connections.
    if (!document.hidden && !isBehind) address.searchParams.set("version", queue.dataset.version);
    const woken = new Promise((resolve) => turn.signal.addEventListener("abort", resolve));
    try {
      merge(queue, await fetchPart(address, turn.signal));
      isBehind = false;
      say("Live", true);
    } catch {
      isBehind = !turn.signal.aborted;
      if (isBehind) say("Reconnecting…", false);
    }
    const pause = isBehind ? RETRY_MS : PAUSE_MS;
    await Promise.race([sleep(document.hidden ? HIDDEN_POLL_MS : pause), woken]);
  }
}

/** The list stays where it was from one ticket to the next, unless that hides the open one. */
function keepScroll(rows) {
  rows.scrollTop = Number(sessionStorage.queueScroll ?? 0);
  const open = one("[aria-current]", rows)?.parentElement;
  if (open) {
    const lowest = open.offsetTop + open.offsetHeight - rows.clientHeight;
    rows.scrollTop = Math.min(Math.max(rows.scrollTop, lowest), open.offsetTop);
  }
  addEventListener("pagehide", () => sessionStorage.setItem("queueScroll", rows.scrollTop));
}

async function followVerification() {
  while (one("#verification[data-running]")) {
    await sleep(PAUSE_MS);
    const fresh = await fetchPart("/console/verification").catch(() => sleep(RETRY_MS));
    if (fresh && !("running" in fresh.dataset)) one("#verification").replaceWith(fresh);
  }
}

/** A long turn scrolls within its box, and starts at what is marked in it. */
function showMarks() {
  for (const box of all(".said").filter((each) => each.scrollHeight > each.clientHeight + 1)) {
    box.tabIndex = 0;
    const mark = one("mark", box);
    if (mark) box.scrollTop = mark.getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
  }
}

showTimes();
setInterval(showTimes, 30_000);
guardAnswers();
setUpShortcuts();
showMarks();
followVerification();
one(".editor textarea")?.focus();
if (one("#queue")) {
  keepScroll(one("#queue .rows"));
  followQueue(one("#queue"));
}
