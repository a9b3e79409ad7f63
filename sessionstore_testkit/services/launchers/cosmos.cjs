// Serve @vercel/cosmosdb-server on loopback. Usage: node cosmos.cjs PACKAGE_DIRECTORY PORT
const [directory, port] = process.argv.slice(2);
const load = (name) => require(`${directory}/lib/${name}`);

// The server fails with 500 on reading a missing item, where Cosmos DB answers 404.
const partitionOf = load("utils/get-partition-from-header");
const reading = load("handler/read-document");
const read = reading.default;
reading.default = (account, request, response, names) => {
  const collection = account.database(names.dbId).collection(names.collId);
  const partition = partitionOf.parsePartitionKey(partitionOf.default(request), names.docId);
  if (collection.read() && !collection.document(names.docId, partition).read()) {
    response.statusCode = 404;
    return { code: "NotFound", message: "The item does not exist." };
  }
  return read(account, request, response, names);
};

const server = load("index").createHttpServer({ keepAlive: true });
server.keepAliveTimeout = 0; // Closing idle connections would race with their reuse.
server.listen(Number(port), "127.0.0.1", () => console.log("cosmosdb-server is ready"));
