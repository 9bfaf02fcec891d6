// For --import: writes the URL of each module that is imported to the file `loaded` in the temporary directory.
import { register } from 'node:module';

const hooks = `import { appendFileSync } from 'node:fs';
export async function resolve(name, context, next) {
  const resolved = await next(name, context);
  appendFileSync(process.env.TMPDIR + '/loaded', resolved.url + '\\n');
  return resolved;
}`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);
