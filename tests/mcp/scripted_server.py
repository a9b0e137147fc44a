"""A stdio server that does what a script says, however wrong, and logs each line that reaches it.

    scripted_server.py SCRIPT.json RECEIVED.jsonl

The script maps a method to its turns, one for each request; the last turn repeats. A turn is a list of steps:

    {"result": …} or {"error": …}   answer the request
    {"send": MESSAGE}               send a request or a notification
    {"print": TEXT}                 print a line as it is, with the request's id in place of $ID
    {"receive": true}               wait for the next line
    {"sleep": SECONDS}
    {"exit": STATUS}
"""

import json
import sys
import time
from pathlib import Path


def main():
    script = json.loads(Path(sys.argv[1]).read_text())
    while line := receive():
        message = json.loads(line)
        if "method" not in message or "id" not in message:
            continue
        turns = script.get(message["method"], [[{"result": {}}]])
        for step in turns.pop(0) if len(turns) > 1 else turns[0]:
            perform(step, message["id"])


def perform(step, request_id):
    match step:
        case {"send": message}:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
        case {"print": text}:
            print(text.replace("$ID", json.dumps(request_id)), flush=True)
        case {"receive": True}:
            receive()
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"exit": status}:
            sys.exit(status)
        case _:
            # The id comes last, as from the TypeScript SDK.
            print(json.dumps({**step, "jsonrpc": "2.0", "id": request_id}), flush=True)


def receive():
    line = sys.stdin.buffer.readline()
    with open(sys.argv[2], "ab") as log:
        log.write(line)
    return line


if __name__ == "__main__":
    main()
