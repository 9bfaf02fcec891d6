import { createGenerator, defineIdType } from 'flakepool/generator';

const ids = createGenerator({ workerId: 1 }).fill(new BigUint64Array(20_000));
const { format, parse } = defineIdType('usr', { keys: [new Uint8Array(32).fill(1)] });
const distinct = new Set(ids.map((id) => parse(format(id)))).size;
console.log(JSON.stringify({ distinct, text: format(1050118621198921728n) }));
