// How decode and verify find IDs, in this process, so that the input can be cut into chunks anywhere.
import { describe, expect, test } from 'vitest';
import { idSourceOf } from '../../dist/cli/file-flags.js';
import { IdBatch } from '../../dist/files/ids/batch.js';
import { rowFormatOf } from '../../dist/files/io/rows.js';
import { streamFormats } from '../../dist/layout/bytes.js';
import { formatId } from '../../dist/layout/index.js';
import { encodeOneByOne, randomId } from '../layout/samples.js';
import { seeded } from '../support/random.js';
import { encodings, readIds as read } from './files.js';

const [a, b] = [1050118621198921728n, 1050118621198921729n];

const random = seeded(12);
const edges = [0n, 9n, 10n ** 8n - 1n, 10n ** 8n, 2n ** 32n - 1n, 2n ** 32n, 10n ** 16n, 10n ** 19n, 2n ** 64n - 1n];
const many = [...edges, ...Array.from({ length: 6000 }, () => randomId(random, random.between(1, 64)))];

test.each(streamFormats)('%s gives back IDs of every size', async (format) => {
  const found = await read(encodeOneByOne(BigUint64Array.from(many), format), { format, layout: 'discord' }, 1001);
  expect(found).toEqual({ ids: many, lines: many.map((_, index) => index + 1), problems: [] });
});

test('no wrong byte passes for a digit, at any place', async () => {
  const wrong = [...Array(256).keys()]
    .map((code) => String.fromCharCode(code))
    .filter((text) => !/[\d\r\n]/.test(text));
  const lines = wrong.flatMap((text) =>
    [...Array(17).keys()].map((at) => '1'.repeat(at + 1) + text + '1'.repeat(17 - at)),
  );
  const { ids, problems } = await read(Buffer.from([a, ...lines].join('\n'), 'latin1'));
  expect([ids, problems.length]).toEqual([[a], lines.length]);
  // The low byte of this character is a 1.
  expect((await read(Buffer.from(`\ufeff${a}\n1\u01311\n`, 'utf16le'))).ids).toEqual([a]);
});

test('an ID that is too wide is refused, and not cut to fit', async () => {
  const { ids, problems } = await read(`${2n ** 63n - 1n}\n${2n ** 63n}\n${2n ** 64n + 5n}\n`);
  expect(ids).toEqual([2n ** 63n - 1n]);
  expect(problems).toEqual([expect.stringMatching(/^2: .*layout's 63/), expect.stringMatching(/^3: .*64 bits/)]);
});

test.each([
  { layout: 'discord' },
  { bits: 'région=11,timestamp=13,sequence=40' },
  { bits: 'timestamp=47,sequence=17', 'tick-ms': '60' },
])('rows show what the layout decodes, for %o', (flags) => {
  const source = idSourceOf(flags);
  const batch = new IdBatch(source, many.length);
  for (const id of many) batch.add(String(id), 0);
  const rows = many.map((id) => {
    const { timestamp, ...fields } = source.layout.decode(id);
    return { id: String(id), time: new Date(timestamp).toISOString(), timestamp, ...fields };
  });
  const linesOf = (asJson) =>
    Buffer.from(rowFormatOf(source.layout, asJson).rows(batch)).toString().trimEnd().split('\n');
  expect(linesOf(true)).toEqual(rows.map((row) => JSON.stringify(row)));
  const cells = rows.map(({ timestamp, ...row }) => Object.values(row).join(' '));
  expect(linesOf(false).map((line) => line.replace(/ +/g, ' '))).toEqual(cells);
});

describe.each(Object.keys(encodings))('%s gives the same IDs and lines wherever its chunks end', (encoding) => {
  test.each([
    ['a list', {}, `né\r\n\r\n${a}\r\r\n\n${b}`, [3, 6]],
    ['CSV', { column: 'NUMÉRO' }, `note;Numéro\r\n"x;""\r\ny";${a}\r\n\r\n"";"${b}"`, [2, 5]],
    ['JSON Lines', { column: 'id' }, `{"é":{"id":1},"id":"${a}"}\r\n\r\n{"t":"\\"id\\":7","ID":${b}}`, [1, 3]],
  ])('in %s', async (_, flags, text, lines) => {
    const bytes = encodings[encoding](text);
    for (let size = 1; size <= bytes.length; size++) {
      expect(await read(bytes, flags, size)).toEqual({ ids: [a, b], lines, problems: [] });
    }
  });
});

describe.each(['id', '2', undefined])('--column %s reads a table', (column) => {
  test.each([
    ['with a quoted line break', `at,id,text\n2018-10-10 20:19:24,${a},"one\ntwo, three"\n2018-10-10,${b},plain\n`],
    ['with a title and decimal commas', `Orders, October\r\n\r\nWho;ID;Total\r\nA;${a};1,50\r\n\r\nB;${b};2,00\r\n`],
    ['with a title that a spreadsheet padded', `Orders of 2018-10-10,,\n,,\nwho,id,n\nA,${a},1\n,,\nB,${b},2\n`],
    ['with separators inside quotes', `n,id\n"a;b\nc;d\ne;f\ng;h\ni;j",${a}\nx,${b}\n`],
    ["with Excel's hint and marks for text", `sep=;\nn;id\nx;="${a}"\ny;"=""${b}"""\n`],
    ['with padding and a separator at the end of rows', `n, id \nx, ${a} ,\ny, '${b},\n`],
    ['with old Mac line ends', `n,id\r"x\ny",${a}\rz,${b}\r`],
    ['from psql', ` n | id\n---+----\n x | ${a}\n y | ${b}\n(2 rows)\n`],
  ])('%s', async (_, text) => {
    expect(await read(text, { column })).toMatchObject({ ids: [a, b], problems: [] });
  });
});

test('packed IDs that start with a zero byte get the advice to name their format', async () => {
  const packed = encodeOneByOne(
    BigUint64Array.from({ length: 20 }, (_, index) => ((a >> 22n) << 22n) + BigInt(0x2000 + index)),
    'uint64le',
  );
  await expect(read(packed)).rejects.toThrow('--format uint64le');
});

test('of two separators that fit, the one that gives the named column is taken', async () => {
  expect((await read(`Last, first\tid\nDoe, J\t${a}\nRoe, K\t${b}\n`)).ids).toEqual([a, b]);
});

test.each([
  ['latin1', 'Größe;Schlüssel', 'Schlüssel'],
  ['latin1', 'año;créé le', 'CRÉÉ LE'],
  ['latin1', 'name;Løpenr', 'Løpenr'],
  ['latin1', 'x;año', 'año'],
  ['latin1', 'x;Nº', 'Nº'],
  ['latin1', 'x;é', 'é'],
  ['latin1', 'x;Preis (\x80)', 'Preis (€)'],
  ['latin1', 'x;DESCRIÇÃO', 'descrição'],
  ['latin1', 'BMI;Größe', 'Größe'],
  ['utf8', 'BMI;Größe', 'Größe'],
  ['utf8', 'x;é', 'é'],
  ['utf8', 'the name of the shop and the time of the order;the café', 'the café'],
  ['utf8', '名前;番号', '番号'],
])('a name in %s is found in %j', async (encoding, header, column) => {
  expect((await read(Buffer.from(`${header}\nx;${a}\ny;${b}\n`, encoding), { column })).ids).toEqual([a, b]);
});

test('a year in a title is not taken for an ID above the header', async () => {
  expect(await read(`Orders,2018\nwho,id,n\nA,${a},1\nB,${b},2\n`)).toMatchObject({ ids: [a, b], problems: [] });
});

test('a name in the exact case wins, and a number needs no header', async () => {
  expect((await read(`ID,id\n${a},${b}\n`, { column: 'id' })).ids).toEqual([b]);
  expect((await read(`x,${a},\ny,${b},z\n`, { column: '2' })).ids).toEqual([a, b]);
});

test.each(['hex', 'base32', 'base62'])('a header is no %s ID, though its letters are digits', async (format) => {
  const list = `id\n${formatId(a, format)}\n${formatId(b, format)}\n`;
  expect(await read(list, { format })).toMatchObject({ ids: [a, b], problems: [] });
  expect(await read(list, { format, column: '1' })).toMatchObject({ ids: [a, b], problems: [] });
});

test('a list may have a title above its header, and --header-line settles any other', async () => {
  expect(await read(`Export of 2018-10-10\n\nTweet ID\n${a}\n`)).toMatchObject({ ids: [a], problems: [] });
  expect((await read(`Export\nNummer\n${a}\n`)).problems).toEqual([expect.stringMatching(/^2: "Nummer"/)]);
  expect(await read(`Export\nNummer\n${a}\n`, { 'header-line': '2' })).toMatchObject({ ids: [a], problems: [] });
});

test.each([
  [`ID_1\nID_1\nID_2\n${a}\n`, [2, 3]],
  ['ID_abc\nID_abc\nID_def\n', [2, 3]],
  [`id\nNULL\nid\n${a}\n`, [2, 3]],
  ['Invalid key\nerror: no such id\n', [2]],
])('the bad lines of %j do not pass for a title and a header', async (list, lines) => {
  const problems = lines.map((line) => expect.stringMatching(`^${line}: .* \\(ERR_INVALID_ID\\)$`));
  expect((await read(list)).problems).toEqual(problems);
});

test.each([
  [{ column: 'id' }, `n,id\nx,${a}\ny,\nz,${b}\n`, /^3: .*empty/],
  [{ column: 'id' }, `n,id\nx,${a}\ny,1,${a}\nz,${b}\n`, /^3: .*3 fields, and the table has 2/],
  [{ column: 'id' }, `n,id\nx,${a}\nz,${b}\nTotal\n`, /^4: .*1 field/],
  [{ column: 'id' }, `{"id":${a}}\n{"key":1}\n{"id":${b}}`, /^2: .*no key "id".*"key"/],
  [{ column: 'id' }, `{"id":${a}}\n{"id":null}\n{"id":${b}}`, /^2: "id" is null/],
  [{ column: 'id' }, `{"id":${a}}\n{"id":1.05e18}\n{"id":${b}}`, /^2: .*scientific/],
  [{ column: 'id' }, `{"id":${a}}\n{"id":${b}}\n{"id":10501`, /^3: .*not JSON/],
  [{}, `// exported today\n{"id":${a}}\n{"id":${b}}`, /^1: .*not JSON/],
  [{}, `${a}\n1,050,118,621,198,920,000\n${b}`, /^2: .*in groups/],
  [{}, `${a}\n${formatId(a, 'base62')}\n${b}`, /^2: .*add --format base62/],
  [{ format: 'uint64le' }, Buffer.from(BigUint64Array.of(a, b, a).buffer).subarray(0, 21), /^3: .*after 5 of/],
])('with %o, a bad row is reported and the others are read (%#)', async (flags, content, problem) => {
  expect(await read(content, flags)).toMatchObject({ ids: [a, b], problems: [expect.stringMatching(problem)] });
});

test.each([
  [{}, Buffer.from('\xfd7zXZ\0', 'latin1'), /compressed with xz/],
  [
    { format: 'uint64le' },
    Buffer.from(`PAR1\x15${'\xff'.repeat(11)}`, 'latin1'),
    /Parquet.*docs\/examples\/parquet.js/,
  ],
  [{}, Buffer.from(BigUint64Array.of(a + 7n, a + 8n).buffer), /binary.*--format uint64le/],
  [{}, Buffer.from(`\r\n${a}\r\n`, 'utf16le'), /UTF-16 with no byte-order mark. Save text as UTF-8/],
  [{}, Buffer.from('\xff\xfe\0\x001\0\0\0', 'latin1'), /UTF-32/],
  [{}, Buffer.from('\xff\xd8\xffJFIF\n', 'latin1'), /image\/jpeg, which is no text/],
  [{ column: 'id' }, 'PK\x03\x04\x14\x00', /spreadsheet/],
  [{}, `n,key\nx,${a}\n`, /several columns.*--column/],
  [{}, `{"key":"${a}"}\n`, /JSON Lines.*--column/],
  [{ column: 'id' }, `[{"id":"${a}"}]`, /JSON array/],
  [{ column: 'id' }, `{\n  "id": "${a}"\n}\n`, /spans several lines/],
  [{ column: 'key' }, `n,id\nx,${a}\n`, /"key" is not a column: line 1 has "n", "id"/],
  [{ column: '3' }, `n,id\nx,${a}\n`, /from 1 to 2/],
  [{ column: 'id' }, `${a},x\nid,n\n${b},y\n`, /line 1: .*header is below it.*--header-line 2/],
  [{}, `${a},x,\nid,n,note\n${a},y,1\n${b},z,2\n`, /line 1: .*header is below it/],
  [{ column: 'id' }, `${a}\nid,n\n${a},y\n`, /line 1: .*header is below it/],
  [{ column: 'id' }, `id,id\n${a},${b}\n`, /columns 1 and 2/],
  [{ column: 'id' }, `id,n\n${a},"x\n${b},y\n`, /line 2: .*never closed/],
  [{}, `${a}\n${'1'.repeat(70_000)}\n${b}\n`, /line 2: .*longer than 65536/],
])('with %o, an input of another kind gets one message (%#)', async (flags, content, message) => {
  await expect(read(content, flags)).rejects.toThrow(message);
});
