// Compiled by types.test.ts, and never run.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { defineIdType, type IdType } from 'flakepool/layout';

const UserId = defineIdType('usr');
const OrderId = defineIdType('ord', { keys: ['', new Uint8Array(32)] });
type UserId = ReturnType<typeof UserId.format>;
declare function greet(id: UserId): void;
declare const input: unknown;

greet(UserId.format(1n));
if (UserId.is(input)) greet(input);
export const types: IdType[] = [UserId, OrderId];
export const schema: StandardSchemaV1<UserId, bigint> = UserId;
export const output: StandardSchemaV1.InferOutput<typeof UserId> = 1n;

// @ts-expect-error: an order's ID
greet(OrderId.format(1n));
// @ts-expect-error: checked as an order's ID
if (OrderId.is(input)) greet(input);
// @ts-expect-error: not checked at all
greet(String(input));
// @ts-expect-error: the output is no text
export const wrongOutput: StandardSchemaV1.InferOutput<typeof UserId> = '1';
