// The process that a probe runs in: `node probe-host.js NAME SPEC`. By hand, as under --cpu-prof, it prints the result.
const [name, spec] = process.argv.slice(2);
const { default: probe } = await import(`./probes/${name}.js`);
const result: unknown = await probe(JSON.parse(spec));
if (process.send) process.send(result, () => process.disconnect());
else console.log(result);
