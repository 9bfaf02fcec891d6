// What `flakepool decode --json` does, written the ordinary way: a bigint and a string for each line.
import { createReadStream, writeSync } from 'node:fs';

let unfinished = '';
for await (const chunk of createReadStream(process.argv[2], 'utf8')) {
  const lines: string[] = (unfinished + chunk).split('\n');
  unfinished = lines.pop() ?? '';
  const rows = lines.map((line) => {
    const id = BigInt(line);
    const ms = Number(id >> 22n) + 1288834974657;
    const time = new Date(ms).toISOString();
    return `{"id":"${id}","time":"${time}","timestamp":${ms},"worker":${(id >> 12n) & 1023n},"sequence":${id & 4095n}}\n`;
  });
  writeSync(1, rows.join(''));
}
