// The process that a probe runs in: `node probe-host.js URL SPEC`. It loads nothing else, so an import can be timed.
const [url, spec] = process.argv.slice(2);
const { default: probe } = await import(url);
console.log(JSON.stringify(await probe.measure(JSON.parse(spec))));
