// A sale with openapi-fetch, on the types that openapi-typescript generates.

import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Schemas = components["schemas"];

function done<T>(reply: { data?: T; error?: Schemas["Problem"] }): T {
  if (reply.data === undefined) throw new Error(JSON.stringify(reply.error));
  return reply.data;
}

export async function sell(baseUrl: string): Promise<void> {
  const client = createClient<paths>({ baseUrl });
  const seats = { path: { name: "seats" } };
  const stock = done(await client.PUT("/v1/stocks/{name}", { params: seats, body: { units: 10 } }));
  console.log("available", stock.available satisfies number);

  const { id } = done(await client.POST("/v1/id", { params: { query: { format: "base32" } } }));
  const order = { path: { key: id } };
  const basket = { items: [{ name: "seats", units: 2 }], ttl_ms: 600_000 };
  const hold = done(await client.PUT("/v1/holds/{key}", { params: order, body: basket }));
  console.log(hold.state satisfies "open" | "completed" | "released" | "expired");

  const operations: Schemas["Operation"][] = [
    { op: "hold_complete", name: id },
    { op: "number_next", name: "INV-{N:4}" },
  ];
  const payment = { params: { header: { "Idempotency-Key": id } }, body: { operations } };
  for (let attempt = 0; attempt < 2; attempt++) {
    const { results } = done(await client.POST("/v1/transactions", payment));
    console.log(results[0].state, results[1].text);
  }

  const { items } = done(await client.GET("/v1/holds/{key}", { params: order }));
  console.log("sold", items[0].completed);
  console.log("available", done(await client.GET("/v1/stocks")).entries[0].available);
  const greedy = { params: seats, body: { units: 9 } };
  const { error } = await client.POST("/v1/stocks/{name}/reserve", greedy);
  console.log(error?.code, error?.units);
  const receipt = { params: { path: { name: "receipt" } } };
  const { value } = done(await client.POST("/v1/counters/{name}/next", receipt));
  console.log("receipt", value satisfies string);
}
