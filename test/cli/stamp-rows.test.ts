// Where stamp puts IDs, in this process, so that many files can be tried and cut into chunks anywhere.
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { seeded } from '../support/random.js';
import { encodings, stamped, stampRows, unstamped } from './files.js';

const stamp = async (...args) => (await stampRows(...args)).bytes;

describe.each(Object.keys(encodings))('in %s, only the IDs are new', (encoding) => {
  test.each([
    ['a quoted line break', '«id,»at,text\n«@1,»1,"é\nsecond, ""line"""\n«@2,»2,plain'],
    ['mixed line ends', '«id;»a;b\r\n«@1;»1;2\n«@2;»3;"4"\r«@3;»5;6\r\r\n«@4;»7;8\r'],
    ['a title', 'Orders, October\r\n\r\n«id;»Who;Total\r\n«@1;»A;1,50\r\n\r\n«@2;»B;2,00\r\n'],
    ['a title as wide as the table', 'Orders, October\n\n«id,»who,total\n«@1,»A,1\n«@2,»B,2\n'],
    ['a padded title and empty rows', 'Orders,,\n,,\n«id,»a,b,c\n«@1,»x,y,z\n«,»,,\n«@2,»,y,\n\x1a'],
    ['a title directly above', 'Orders of 2024\n«id\t»who\ttotal\n«@1\t»A\t1\n«@2\t»B\t2\n'],
    ['a title with quotes', '"Orders" of today\n«id,»a,b\n«@1,»1,2\n«@2,»3,4\n'],
    ['comments and a hint', 'sep=;\n# made today\n«id;»a;b\n«@1;»x;y\n«@2;»z;w\n'],
    ['an unnamed first column', '«id,»,a\n«@1,»0,x\n«@2,»1,y\n'],
    ['a blank line after every row', '«id,»a,b\n\n«@1,»x,y\n\n«@2,»z,w\n\n'],
    ['a blank line after the header', '«id,»a,b\n\n«@1,»x,1\n«@2,»z,2\n'],
    ['bars', '«id|»a|b\n«@1|»1,5|2\n«@2|»3|4\n'],
    ['separators at the ends of rows', '«id,»a,b\n«@1,»1,2,\n«@2,»3,4,\n'],
    ['inch marks', '«id,»a,b\n«@1,»5" pipe,2\n«@2,»7" pipe,4\n'],
    ['one column', '«id,»name\n«@1,»Al\n«@2,»a;b\n«@3,»""\n«@4,»name\n'],
    ['one column, and line ends that Windows doubled', '«id,»name\r\r\n«@1,»Al\r\r\n«@2,»Bo\r\r\n'],
    ['only a header', '«id;»a;b\n'],
    [
      'JSON Lines',
      '{«"id":"@1",»"n":12345678901234567890,"é":1.0}\r\n\r\n {«"id":"@2"» }\n{«"id":"@3",» "a":{"id":1}}',
    ],
  ])('with %s', async (_, pattern) => {
    const encode = encodings[encoding];
    for (const size of [1, 2, 7, 1000]) {
      expect(await stamp(encode(unstamped(pattern)), {}, size)).toEqual(encode(stamped(pattern)));
    }
  });
});

test('bytes that are no text are kept', async () => {
  const latin = (text) => Buffer.from(text, 'latin1');
  expect(await stamp(latin('a,b\n\xff\xc3,\x00\x85\n'))).toEqual(latin('id,a,b\n1,\xff\xc3,\x00\x85\n'));
});

test.each(['utf8', 'latin1'])('a late space that does not break, in %s, is padding', async (encoding) => {
  const rows = `n,id\n${'x,1050118621198921729\n'.repeat(20_000)}é,\u00a0`;
  const bytes = await stamp(Buffer.from(`${rows}\n`, encoding), { fill: true });
  expect(bytes.equals(Buffer.from(`${rows.slice(0, -1)}1\n`, encoding))).toBe(true);
});

test('bytes that look like an encoding which cannot be decoded are kept too', async () => {
  const row = 'x\x1b$)C\x0e\xe9\x0f,1\n';
  expect(await stamp(Buffer.from(`a,b\n${row}`, 'latin1'))).toEqual(Buffer.from(`id,a,b\n1,${row}`, 'latin1'));
});

test('a key in UTF-8 is found beside a value in another encoding, and so is not added again', async () => {
  const line = (id) => Buffer.concat([Buffer.from(`{"clé":${id},`), Buffer.from('"x":"café"}\n', 'latin1')]);
  expect(await stamp(line('null'), { column: 'clé', fill: true })).toEqual(line('"1"'));
});

test('a row of megabytes, nearly all quotes, is within the limit', async () => {
  const field = `"${'""'.repeat(3_000_000)}"`;
  expect(String(await stamp(`a,b\n1,${field}\n2,x\n`)) === `id,a,b\n1,1,${field}\n2,2,x\n`).toBe(true);
});

test("the column's name stays one name", async () => {
  const column = 'clé, "new"';
  expect(parse(await stamp('a,b\n1,2\n', { column }))[0]).toEqual([column, 'a', 'b']);
  expect(JSON.parse(await stamp('{"a":1}', { column }))).toEqual({ [column]: '1', a: 1 });
  await expect(stamp(Buffer.from('é,b\n1,2\n', 'latin1'), { column })).rejects.toThrow('Use only ASCII');
});

test.each([
  [0, '«@1,»1,Al\n«@2,»2,Bo\n', /line 1: .*may be data.*--header-line 0/],
  [0, '«@1,»ann@example.org\n«@2,»bob@example.org\n«@3,»cat@example.org\n', /line 1: .*may be data.*--header-line 0/],
  [0, '«@1,»Ann,https://example.org/a\n«@2,»Bob,\n', /line 1: .*may be data.*--header-line 0/],
  [0, '«@1,»Ann,f47ac10b-58cc-4372-a567-0e02b2c3d479\n', /line 1: .*may be data.*--header-line 0/],
  [2, '# people, all\n«id,»name,note\n«@1,»Al,x\n', /line 1: This line or line 2/],
  [2, '#TYPE System.Object\n«id,»"Name"\n«@1,»"Al"\n', /line 1: This line or line 2/],
  [3, 'Report\n""\n«id,»name\n«@1,»Al\n', /line 1: This line or line 3/],
  [2, '```csv\n«id,»name\n«@1,»Al\n', /line 1: This line or line 2/],
  [1, '«id,»country,2019\n«@1,»FR,5\n', /line 1: .*--header-line 1/],
  [2, 'Orders, October\n«id,»who,total\n«@1,»A,1\n«@2,»B,2\n', /line 1: This line or line 2/],
  [3, 'Orders\n\n«id,»name\n«@1,»Al\n«@2,»Bo\n', /line 1: This line or line 3/],
  [2, 'People,\n«id,»name,note\n«@1,»Al,\n«@2,»Bo,\n', /line 1: This line or line 2/],
  [1, '«id,»a,b,\n«@1,»x,y,z\n«@2,»u,v,w\n', /line 2: This line or line 1/],
])('a doubtful header is asked about, and --header-line %i settles it (%#)', async (headerLine, pattern, message) => {
  await expect(stamp(unstamped(pattern))).rejects.toThrow(message);
  expect(String(await stamp(unstamped(pattern), { headerLine }))).toBe(stamped(pattern));
});

test.each([
  ['a,ID\n1,2\n', /already has a column "ID".*--column/],
  ['a,b\n1,2\n3,"x\n4,5\n', /line 3: .*never closed/],
  ['a,b\n1,"x\n""y"\n3,"say \\"hi\\" now"\n4,"5"\n', /line 4: .*after a closing quote/],
  ['a,b\n1,2\n3,4\nTotal: 6\n', /line 4: This row has 1 field, and the table has 2/],
  ['```csv\na,b\n1,2\n3,4\n```\n', /line 5: This row has 1 field/],
  ['a,b\n1,2\n3,4\n5,6,7\n', /line 4: This row has 3 fields/],
  ['a,b\n1,2\n\ufeffa,b\n3,4\n', /line 3: .*repeats the header/],
  ['{"a":1}\n{"id":2}\n', /line 2: .*already has a key "id"/],
  ['{"a":1}\n[2]\n', /line 2: .*not an object/],
  ['{"a":1}\n{"a":1}{"a":2}\n', /line 2: .*not JSON/],
  ['[\n  {"a":1}\n]\n', /JSON array/],
  [Buffer.from('\ufeffa\n1\n', 'utf16le').subarray(0, 9), /UTF-16 with half a character/],
  [Buffer.from('\ufeffa\n\ud800\n', 'utf16le'), /UTF-16 with half a character/],
  ['# exported 2024-03-01\nname,qty\ntea,3\n# checked\njam,4\n', /line 4: This line looks like a comment/],
  ['# exported\nname,qty\ntea,3\n# checked, twice\njam,4\n', /line 4: This line looks like a comment/],
  ['```json\n{"a":1}\n{"a":2}\n', /line 1: .*not JSON/],
  [`{"a":${'['.repeat(1000)}${']'.repeat(1000)}}\n`, /line 1: .*nests more than 1000 levels/],
])('%j is refused', async (content, message) => {
  await expect(stamp(content)).rejects.toThrow(message);
});

test('a blank line in a table of one column is no row, and each step that is named gives it an ID', async () => {
  for (const blank of ['', '   ']) {
    const { bytes, messages } = await stampRows(`note\nfirst\n${blank}\nthird\n`);
    expect(String(bytes)).toBe(`id,note\n1,first\n${blank}\n2,third\n`);
    expect(messages).toEqual([expect.stringMatching(/^1 blank line, the first on line 3, .*no ID.*"" or \\N/)]);
  }
  for (const empty of ['""', '\\N']) {
    expect(String(await stamp(`note\nfirst\n${empty}\nthird\n`))).toBe(`id,note\n1,first\n2,${empty}\n3,third\n`);
  }
});

test.each(['name,phone\nAl,\nBo,555\nCy,556\n', 'name,n\nAl,NULL\nBo,1\nCy,2\n', 'word\nsome\nsum\n'])(
  '%j has no row of units and no total',
  async (text) => expect((await stampRows(text, { headerLine: 1 })).messages).toEqual([]),
);

test('a first row that only lacks its ID is not taken for units', async () => {
  const rows = 'id,name\n,Al\n1050118621198921729,Bo\n1050118621198921731,Cy\n';
  expect((await stampRows(rows, { fill: true })).messages).toEqual([]);
});

test('a row that looks like a comment is stamped once its first field is quoted', async () => {
  expect(String(await stamp('# made today\ntag,n\n"# a",1\n#b,2\n'))).toBe(
    '# made today\nid,tag,n\n1,"# a",1\n2,#b,2\n',
  );
});

function randomTable(random) {
  const separator = random.pick([',', ';', '\t']);
  const lineEnd = random.pick(['\n', '\r\n', '\r']);
  const width = random.between(1, 6);
  const quoteAll = random.chance(0.2);
  const pieces = [
    'a',
    'é',
    'ÿ',
    ' ',
    '7',
    '12345678901234567890',
    ',',
    ';',
    '\t',
    '|',
    '"',
    '\n',
    '\r\n',
    '\r',
    '{',
    '\\',
  ];
  const text = () => Array.from({ length: random.between(0, 6) }, () => random.pick(pieces)).join('');
  // A number in each row tells it from a header, and from a blank row.
  const numberAt = random.between(0, width - 1);
  const row = () => Array.from({ length: width }, (_, at) => (at === numberAt ? `${random.between(0, 999)}` : text()));
  const names = Array.from({ length: width }, (_, at) => `name ${at}${random.chance(0.2) ? text() : ''}x`);
  const rows = [names, ...Array.from({ length: random.between(0, 70) }, row)];
  const written = (field) => {
    const quoted = quoteAll || /["\r\n]/.test(field) || field.includes(separator) || random.chance(0.1);
    // In a name, any separator would be taken for the table's.
    const doubtful = /[,;\t|]/.test(field) && field.startsWith('name');
    return quoted || doubtful ? `"${field.replaceAll('"', '""')}"` : field;
  };
  // One column shows no separator.
  const added = width > 1 ? separator : ',';
  const lines = rows.map((fields, at) => `«${at ? `@${at}` : 'id'}${added}»${fields.map(written).join(separator)}`);
  const pattern = lines.map((line) => line + (width > 1 && random.chance(0.05) ? lineEnd : '')).join(lineEnd);
  return { pattern: pattern + random.pick([lineEnd, '']), rows, delimiter: added, lineEnd };
}

test('random tables are read back by another parser, with one more column and no other change', async () => {
  let asked = 0;
  for (let seed = 1; seed <= 600; seed++) {
    const random = seeded(seed);
    const { pattern, rows, delimiter, lineEnd } = randomTable(random);
    const encode = random.pick(Object.values(encodings));
    // A few of these also fit as tables with other quotes.
    const options = await stamp(unstamped(pattern)).then(
      () => ({}),
      (error) => {
        expect(error.message, `seed ${seed}`).toMatch(/two readings.*--quotes double/);
        asked++;
        return { quotes: 'double' };
      },
    );
    const bytes = await stamp(encode(unstamped(pattern)), options, random.pick([3, 50, 700, 65_536]));
    expect(bytes.equals(encode(stamped(pattern))), `seed ${seed}`).toBe(true);

    const text = String(await stamp(unstamped(pattern), options));
    const records = parse(text, { delimiter, record_delimiter: lineEnd, skip_empty_lines: true });
    expect(records, `seed ${seed}`).toEqual(rows.map((fields, at) => [at ? `${at}` : 'id', ...fields]));
  }
  expect(asked).toBeLessThan(6);
});
