// A Fastify server with a default pool. It sends its parent its address.
import { fastify } from 'fastify';
import { createPool, hostLease } from 'flakepool';

const pool = await createPool({ workerIds: hostLease() });
const constant = pool.nextString();
const schema = { response: { 200: { type: 'object', properties: { id: { type: 'string' } } } } };
const app = fastify();
// Paths of one length, so that the requests are as alike as the answers.
app.get('/mint', { schema }, () => ({ id: pool.nextString() }));
app.get('/same', { schema }, () => ({ id: constant }));
process.send?.(await app.listen({ host: '127.0.0.1', port: 0 }));
