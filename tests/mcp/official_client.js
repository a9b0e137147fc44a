// Drives an official TypeScript client through the proxy, and prints what it saw.
//
//     node official_client.js sdk|legacy|auto URL KEY
//     node official_client.js sdk|legacy|auto COMMAND…
//
// `sdk` is version 1 of the SDK; the others are modes of version 2.

const [mode, place, ...rest] = process.argv.slice(2);
const parts = mode === "sdk"
  ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js"]
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(parts.map((part) => import(`@modelcontextprotocol/${part}`)))));

const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode } };
const client = new sdk.Client({ name: "test", version: "1" }, options);
const questions = [];
client.setRequestHandler(mode === "sdk" ? sdk.ElicitRequestSchema : "elicitation/create", async ({ params }) => {
  questions.push(params.message);
  return { action: "accept", content: { allow: true } };
});
const requestInit = { headers: { authorization: `Bearer ${rest[0]}` } };
await client.connect(
  place.startsWith("http://")
    ? new sdk.StreamableHTTPClientTransport(new URL(place), { requestInit })
    : new sdk.StdioClientTransport({ command: place, args: rest }),
);

const seen = { version: client.getNegotiatedProtocolVersion?.() ?? null, questions };
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (const [name, args] of Object.entries(JSON.parse(process.env.CALLS))) {
  seen[name] = await client.callTool({ name, arguments: args });
}
console.log(JSON.stringify(seen));
await client.close();
