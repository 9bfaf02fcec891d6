/**
 * One value for each thread, which a reloaded or second copy of the package finds too.
 * What is kept under a name is therefore a contract between releases: a new shape needs a new name.
 */
export function perThread<Value>(name: string, create: () => Value): Value {
  const shelf = globalThis as Record<symbol, Value | undefined>;
  const key = Symbol.for(`flakepool.${name}`);
  shelf[key] ??= create();
  return shelf[key];
}
