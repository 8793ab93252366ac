// Adds, searches and answers through a client that is generated from the OpenAPI document.
// node client.js ADDRESS TOKEN PICTURE...

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const [baseUrl, token, ...files] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
const params = { path: { index: "photos" } };

const added = await client.POST("/v1/{index}/add_images", {
  params,
  body: { ids: files.map((file) => basename(file, ".png")), images: files.map((file) => readFileSync(file, "base64")) },
});
const found = await client.POST("/v1/{index}/query", { params, body: { text: "red", k: 2 } });
const ids: string[] = found.data!.hits.map((hit) => hit.id);

const answer = { params, body: { text: "red", relevant: ids, user: "ann", key: "request-17" } };
const receipts: number[] = [];
for (const _ of ["first", "again"]) receipts.push((await client.POST("/v1/{index}/feedback", answer)).data!.id);

// @ts-expect-error The types refuse what the server refuses.
const refused = await client.POST("/v1/{index}/query", { params, body: { text: "red", k: "two" } });

console.log(JSON.stringify({ added: added.data!.added, ids, receipts, refusal: refused.error!.error }));
