// Passes requests on to URL with a bearer token added, since the conformance suite cannot send one.
//
//     node bearer.js URL TOKEN

import http from "node:http";

const [url, token] = process.argv.slice(2);
const server = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${token}` };
  const onward = http.request(url, { method: request.method, headers, agent: false }, (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.on("error", () => response.destroy()).pipe(response);
  });
  response.on("close", () => onward.destroy());
  request.pipe(onward.on("error", () => response.destroy()));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
