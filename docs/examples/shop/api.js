// A shop's API. Run any number of these, and of worker.js, all with the same DATABASE_URL, FLAKEPOOL_STORE and ID_KEY.
//
//   npm install fastify pg prom-client
//   export DATABASE_URL=postgres://... ID_KEY=$(openssl rand -base64 32)   # keep the key: links depend on it
//   export FLAKEPOOL_STORE=$DATABASE_URL
//   psql -f schema.sql "$DATABASE_URL"
//   PORT=3000 node api.js & PORT=3001 node worker.js &                     # in a container, add HOST=0.0.0.0
//   curl --json '{"item":"tea"}' http://127.0.0.1:3000/orders
import { defineIdType, FlakepoolError } from 'flakepool';
import { app, db, pool, serve } from './service.js';

const keys = [process.env.ID_KEY];
const OrderId = defineIdType('ord', { keys });
const InvoiceId = defineIdType('inv', { keys });
const pageSize = 50;

const selectOrders =
  'SELECT orders.id, item, invoices.id AS invoice FROM orders LEFT JOIN invoices ON order_id = orders.id';
// pg gives a bigint as text, which format accepts as it is.
const present = ({ id, item, invoice }) => ({
  id: OrderId.format(id),
  item,
  invoice: invoice ? InvoiceId.format(invoice) : null,
});

const body = { type: 'object', required: ['item'], properties: { item: { type: 'string' } } };
app.post('/orders', { schema: { body } }, async ({ body: { item } }, reply) => {
  const id = await pool.nextAsync();
  // The ID is known before the INSERT, so one statement stores the order and its job.
  await db.query('WITH job AS (INSERT INTO jobs VALUES ($1)) INSERT INTO orders VALUES ($1, $2)', [id, item]);
  return reply.code(201).send(present({ id, item }));
});

app.get('/orders/:id', async ({ params }, reply) => {
  const { rows } = await db.query(`${selectOrders} WHERE orders.id = $1`, [OrderId.parse(params.id)]);
  return rows[0] ? present(rows[0]) : reply.code(404).send({ message: 'There is no such order.' });
});

// Newest first. For the next page, pass `next` as ?before=.
app.get('/orders', async ({ query }) => {
  const before = query.before === undefined ? 2n ** 63n - 1n : OrderId.parse(query.before);
  const { rows } = await db.query(`${selectOrders} WHERE orders.id < $1 ORDER BY orders.id DESC LIMIT $2`, [
    before,
    pageSize,
  ]);
  const orders = rows.map(present);
  return { orders, next: orders.length === pageSize ? orders.at(-1).id : null };
});

app.setErrorHandler((error, request, reply) => {
  if (!(error instanceof FlakepoolError)) throw error;
  if (error.code === 'ERR_INVALID_ID') return reply.code(400).send({ message: 'That is not the ID of an order.' });
  // The pool's message can name hosts, so it goes only to the log.
  request.log.error(error);
  return reply.code(503).header('Retry-After', '5').send({ message: 'Orders cannot be taken now.' });
});

await serve();
