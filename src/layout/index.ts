// The `flakepool/layout` entry. Nothing that it loads uses a Node built-in.
export { FlakepoolError, type FlakepoolErrorCode } from '../errors.js';
export { defineIdType, type IdType, type IdTypeOptions } from './id-type.js';
export { defineLayout, type Fields, type Layout, type LayoutOptions } from './layout.js';
export { layouts } from './layouts.js';
export { formatId, type IdFormat, type IdInput, parseId } from './text.js';
export type { Time } from './time.js';
