"""An MCP server with one tool, which does as little as it can, so that what is measured is the proxy.

echo_server.py          on standard input and output
echo_server.py PORT     on Streamable HTTP, on loopback
"""

import json
import socketserver
import sys
from typing import Any

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOL = {"name": "echo", "description": "Returns its text.", "inputSchema": SCHEMA}


def answer(line: bytes) -> bytes:
    request = json.loads(line)
    if "id" not in request:
        return b""
    result: dict[str, Any] = {}
    if request["method"] == "initialize":
        version, about = request["params"]["protocolVersion"], {"name": "echo", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    elif request["method"] == "tools/list":
        result = {"tools": [TOOL]}
    elif request["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": request["params"]["arguments"]["text"]}]}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n"


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while self.rfile.readline():
            length = 0
            while header := self.rfile.readline().strip().lower():
                length = int(header[15:]) if header.startswith(b"content-length:") else length
            body = answer(self.rfile.read(length)) if length else b""
            status = b"200 OK" if body else b"202 Accepted" if length else b"405 Method Not Allowed"
            head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            self.wfile.write(head % (status, len(body)) + body)


if len(sys.argv) > 1:
    socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
for line in sys.stdin.buffer:
    sys.stdout.buffer.write(answer(line))
    sys.stdout.buffer.flush()
