// Answers after ?ms= milliseconds. Its argument says what it does at SIGTERM: drain, close or nothing.
const stop = process.argv[2];
const server = require("node:http").createServer((request, response) => {
  setTimeout(() => {
    if (stop === "drain" && !server.listening) response.setHeader("Connection", "close");
    response.end("ok\n");
  }, Number(new URL(request.url, "http://app").searchParams.get("ms")));
});
server.listen(8080);
if (stop !== "nothing") process.on("SIGTERM", () => server.close());
