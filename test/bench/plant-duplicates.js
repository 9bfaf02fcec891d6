// For --import: makes 'flakepool' mean repeating-flakepool.js.
import { register } from 'node:module';

const faulty = new URL('repeating-flakepool.js', import.meta.url).href;
const hooks = `export const resolve = (name, context, next) => next(name === 'flakepool' ? '${faulty}' : name, context);`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);
