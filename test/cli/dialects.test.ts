// The default output of other programs, and files that have more than one reading.
import { describe, expect, test } from 'vitest';
import { runCli } from '../support/process.js';
import { folderWith, readIds, stamped, stampRows, unstamped } from './files.js';

const [a, b, c] = [1050118621198921728n, 1050118621198921729n, 1050118621198921730n];
const filler = (row) => row.repeat(20_000);

async function expectStamped(pattern, options = {}) {
  for (const size of [1, 5, 65_536]) {
    expect(String((await stampRows(unstamped(pattern), options, size)).bytes)).toBe(stamped(pattern));
  }
}

describe('an export gets an ID in each row', () => {
  test.each([
    ['COPY', '«1\t»7\t"Best" lamp\t\\N\n«2\t»8\ta\\tb\\nc\t"open\n«3\t»9\tC:\\\\\tx\n', { headerLine: 0 }],
    ['COPY with a quote that never closes', '«id\t»n\ttitle\n«1\t»7\t"Untitled\n«2\t»8\tlamp\n'],
    ['COPY with quotes in two columns', '«id\t»a\tb\n«1\t»"x\t1\n«2\t»y\t2"\n«3\t»z\t3\n'],
    ['mysql -B', '«id\t»n\tnote\n«1\t»7\tone\r\\ntwo\n«2\t»8\t"Hi", she said\n«3\t»9\tNULL\n'],
    [
      'mysql -B, with a line end from Windows in each row',
      '«id\t»n\tnote\ta\tb\n«1\t»7\tone\r\\ntwo\tx\ty\n«2\t»8\tthree\r\\nfour\tx\ty\n',
    ],
    ['Spark', '«id,»n,note\n«1,»7,"say \\"hi\\", then\nleave"\n«2,»8,""\n«3,»9,"a,C:\\\\"\n«4,»10,C:\\\n'],
    ['Spark with semicolons', '«id;»n;note\n«1;»7;"\\"a;b\\""\n«2;»8;"x\\";y;z"\n«3;»9;"\\";"\n'],
    ['Hive', '«1\x01»7\x01a,b\x02c\x01\\N\n«2\x01»8\x01"d,e\x01f\n', { headerLine: 0 }],
    ['pg_dump, whose end mark gets none', '«1\t»1\ttea\n«2\t»2\tjam\n\\.\n\n\n', { headerLine: 0 }],
    ["R's write.table", '«id »"who" "n"\n"1" «1 »"Al B" 5\n"2" «2 »"say \\"hi\\"" NA\n'],
    ["R's write.table, with an empty last column", '«id »"n" "note"\n"1" «1 »5 ""\n"2" «2 »6 ""\n'],
    ["R's write.table, with one column", '«id »"x"\n"1" «1 »5\n"2" «2 »6\n'],
    ["R's write.table, with tabs", '«id\t»"mpg"\t"cyl"\n"Mazda"\t«1\t»21\t6\n"Fiat"\t«2\t»32\t4\n'],
    ["R's write.table, with no quotes", '«id,»who,n\n1,«1,»Al,5\n2,«2,»Bo,6\n', { headerLine: 1 }],
    ["R's write.table, with neither", '«id\t»a\tb\nTP53\t«1\t»1\t2\nEGFR\t«2\t»3\t4\n', { headerLine: 1 }],
    ["R's write.csv", '«id,»"","who"\n«1,»"1","Al"\n«2,»"2","Bo"\n'],
    ['a path that ends in a backslash', '«id,»dir,n\n«1,»"C:\\",7\n«2,»"D:\\",8\n'],
    ['JSON in CSV', '«id,»n,json\n«1,»7,"{""a"":""x\\"",y""}"\n«2,»8,"{}"\n'],
    ['a spreadsheet with tabs', '«id\t»n\tnote\n«1\t»7\t"one\ntwo"\n«2\t»8\t"a\tb"\n'],
    ['a space after each comma', '«id,»n, note\n«1,»7, "a, b"\n«2,»8, c\n'],
    ['JSON in the first field', '«1\t»{"a":1}\t7\n«2\t»{"a":2}\t8\n', { headerLine: 0, separator: '\t' }],
    ['a separator of its own', '«id~»a~b\n«1~»1,5~2\n«~»~\n', { separator: '~' }],
    ['one column in a .tsv', '«id\t»name\n«1\t»Al\n', { name: 'a.TSV.gz' }],
    ['json.dumps', '{«"id":"1",»"x": NaN, "y": [-Infinity], "z": "NaN"}\n'],
  ])('from %s', (_, pattern, options = {}) => expectStamped(pattern, options));
});

test.each([
  ['COPY', `7\t"Best" lamp\t${a}\n8\t"x\t${b}\n`, { column: '3' }],
  ['mysql -B', `note\tid\n"a" b\r\\nc\t${a}\nNULL\t${b}\n`],
  ['Spark', `note,id\n"\\"a\\",1",${a}\n"b\\\\",${b}\n`],
  ['Hive', `x,y\x01${a}\nz\x01${b}\n`, { column: '2' }],
  ['Hive, with a header', `n\x01id\nx\x01${a}\nz\x01${b}\n`],
  ['R', `"id" "n"\n"1" "${a}" 5\n"2" "${b}" 6\n`],
  ['R, with tabs', `"id"\t"n"\n"x"\t"${a}"\t5\n"y"\t"${b}"\t6\n`],
  ['a table whose last name is missing', `id,n\n${a},1,2\n${b},3,4\n`, { 'header-line': '1' }],
  ['a table whose header and first row wrap', `"order\nnote",id\n"a\nb",${a}\n"c\nd",${b}\n`],
  ['a table with a number on a line of a field', `note,id\n"a\n2024\nb",${a}\nc,${b}\n`],
  ['a table with an empty last cell', `id,parent\n${a},\n${b},${a}\n`],
  ['a table with an empty first cell', `parent\tid\n\t${a}\n${a}\t${b}\n`],
  ['a list below a title with a comma', `Export, October\nTweet ID\n${a}\n${b}\n`],
  ['--separator', `n:id\nx:${a}\ny:${b}\n`, { separator: '\\x3a' }],
  ['mongoexport', `{"ref":{"$numberLong":"${a}"}}\n{"ref":{"$numberLong":"${b}"}}\n`, { column: 'ref' }],
  ['json.dumps', `{"x": NaN, "id": ${a}}\n{"id": ${b}, "x": -Infinity}\n`],
  ['nested JSON', `{"data":{"id":"${a}"}}\n{"id":1,"data":{"l":[{"id":2}],"id":${b}}}\n`, { column: 'data.id' }],
  ['a key with a dot', `{"a":{"b":1},"a.b":${a}}\n{"a":{"b":${b}}}\n`, { column: 'a.b' }],
  ['keys with escapes', `{"\\u00e9":{"x.y":${a}}}\n{"é":{"x.y":1,"x.y":${b}}}\n`, { column: 'é.x.y' }],
])('IDs are read from %s', async (_, text, flags = {}) => {
  for (const size of [1, 65_536]) expect(await readIds(text, flags, size)).toMatchObject({ ids: [a, b], problems: [] });
});

describe('a file with two readings is refused, and --quotes settles it', () => {
  const disputed = `${a}\t"Untitled\n${a}\tlamp\n${c}\tscreen 27"\n`;

  test('in verify', async () => {
    const input = `id\ttitle\n${disputed}`;
    const message = /line 2: .*--quotes double.*--quotes none/;
    expect(await runCli(['verify'], { input })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    const { code, stdout } = await runCli(['verify', '--quotes', 'none', '--json'], { input });
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { count: 3, repeats: 1 }]);
    expect((await readIds(input, { quotes: 'double' })).ids).toEqual([a]);
  });

  test.each([
    ['far into the file', `n\ttitle\n${filler('1\t"plain"\n')}${disputed}`, {}, 20_002],
    ['far into a file with no quote before', `n\ttitle\n${filler('1\tplain\n')}${disputed}`, { size: 1e6 }, 20_002],
    ['where both have the same rows, and other fields', 'a|b|\n"x|y"|1|\n', {}, 2],
    ['with no header', `1\t"a\tx\n2\tb\t27"\n`, { headerLine: 0 }, 1],
    ['with bars', `n|title\n${disputed.replaceAll('\t', '|')}`, {}, 2],
    ['with one column', 'title\n"Untitled\nlamp\n27"\n', { name: 'titles.txt', headerLine: 1 }, 2],
    ['with a backslash', 'n,note\n1,"a\\"\n2,b"\n', {}, 2],
  ])('%s', async (_, text, options, line) => {
    await expect(stampRows(text, options)).rejects.toThrow(new RegExp(`^line ${line}: .*two readings.*--quotes`));
  });

  test.each([
    ['a later row ends in a separator', `x\t"open\t${a}\n27"\tlamp\t${b}\ny\tdesk\t${a}\nz\tchair\t${c}\t\n`],
    ['a later row is wider', `x\t"open\t${a}\n27"\tlamp\t${b}\ny\tdesk\t${a}\nz\tchair\t${c}\tn\n`],
    ['a joined row ends in a separator', `x\t"open\t${a}\t\n27"\tlamp\t${b}\ny\tdesk\t${a}\nz\tchair\t${c}\n`],
    ['the first row is short', `x\t"open\t${a}\n27"\tlamp\t${b}\tn\ny\tdesk\t${a}\tn\nz\tchair\t${c}\tn\n`],
    ['a blank line comes first', `\nx\t"open\t${a}\n27"\tlamp\t${b}\ny\tdesk\t${a}\nz\tchair\t${c}\t\n`],
    ['a cell is like a name', `x\t"open\t${a}\n27"\tkey ring\t${b}\ny\tdesk\t${a}\nz\tchair\t${c}\t\n`],
    ['the IDs are short', 'x\t"open\t4194304\tn\n27"\tlamp\t4194305\tn\ny\tdesk\t4194304\n'],
  ])('also where quotes join its first rows, and %s', async (_, text) => {
    const reading = readIds(text, { column: '3', separator: '\t' });
    await expect(reading).rejects.toThrow(/^line [12]: .*two readings.*--quotes none/);
  });

  test.each([
    ['2', `region\t"Account\nnumber"\t2024\nn\t${a}\t5\ns\t${b}\t6\n`],
    ['order', `order\t"Sales\n2024\n(USD)"\n${a}\t5\n${b}\t6\n`],
  ])('but not a heading that wraps near a year, with --column %s', async (column, text) => {
    expect((await readIds(text, { column })).ids).toEqual([a, b]);
  });

  test.each(['id', 'key'])('but not a heading that wraps beside %j, above a row that is short', async (column) => {
    const text = `team\trole\t"user\nname"\t${column}\tAddressLine1\np\tq\tx\t${a}\tn\np\tq\ty\t${b}\n`;
    expect((await readIds(text, { column })).ids).toEqual([a, b]);
  });

  test.each(['', '\tnote'])('also where its first rows, ending in %j, would pass for a quoted header', async (end) => {
    const text = `x\t"open\t${a}${end}\n27"\tlamp\t${b}${end}\ny\tdesk\t${c}\n`;
    await expect(readIds(text, { column: '3' })).rejects.toThrow(/^line 1: .*two readings.*--quotes none/);
    expect((await readIds(text, { column: '3', quotes: 'none' })).ids).toEqual([a, b, c]);
  });

  test('also where its rows are short in both', async () => {
    await expect(readIds(`id\ttitle\tnote\n${disputed}`)).rejects.toThrow(/^line 2: .*two readings.*--quotes none/);
  });

  test('unless another row shows which is right', async () => {
    const withId = (await readIds(`id\ttitle\n${disputed}${b}\t"Best" lamp\n`)).ids;
    expect(withId).toEqual([a, a, c, b]);
    expect((await readIds(`id\ttitle\n${b}\t"a\tb"\n${disputed}`)).ids).toEqual([b, a]);
  });

  test('but CSV is taken to be quoted, unless only plain quotes fit', async () => {
    await expectStamped('«id,»n,note\n«1,»7,"one\ntwo, three"\n');
    await expectStamped('«id,»n,note\n«1,»7,"Best" lamp\n');
  });
});

describe('where quotes first matter after the sample', () => {
  const late = (separator, rows) => `n,note\n${filler('1,plain\n')}${rows}`.replaceAll(',', separator);

  test.each([
    [',', '7,"one\ntwo, three"\n'],
    [';', '7,"say ""a, b"" twice"\n'],
    ['\t', '7,"one\ntwo"\n'],
    ['\t', '7,"a,b"\n'],
    ['\t', '7,"Best" lamp\n'],
    ['|', '7,27" screen\n'],
  ])('a row that fits the usual style for %j is read (%#)', async (separator, row) => {
    const { bytes, messages } = await stampRows(late(separator, row), { size: 1e6 });
    const expected = `plain\n20001,${row}`.replaceAll(',', separator);
    expect([String(bytes).slice(-expected.length), messages]).toEqual([expected, []]);
  });

  test.each([
    [',', '7,"say \\"hi\\""\n', 'backslash', 1],
    [',', '7,"Best" lamp\n', 'none', 1],
    ['\t', '7,"Untitled\n8,lamp\n', 'none', 2],
    ['\t', '7,"Untitled\n8,"Best" lamp\n', 'none', 2],
    ['\t', '7,"Untitled\n8,27"\n', 'none', 2],
    ['|', '"a,b"\n', 'none', 1],
  ])(
    'any other row with %j is refused, and the flag that is named reads it (%#)',
    async (separator, rows, quotes, count) => {
      const text = late(separator, rows);
      await expect(stampRows(text)).rejects.toThrow(new RegExp(`^line 20002: .*--quotes ${quotes}`));
      const ids = String((await stampRows(text, { quotes })).bytes).match(/^\d+/gm);
      expect(ids.at(-1)).toBe(String(20_000 + count));
    },
  );

  test('verify loses no row to quotes that join rows of any width', async () => {
    const start = `id\tx\ty\n${filler(`${a}\tx\ty\n`)}`;
    for (const rows of [`${b}\t"x\ty\n${b}\tx\ty"\n`, `${b}\tx\t"y\n${b}\tx"\ty\n`, `${b}\t"x\n${b}\tx"\n`]) {
      await expect(readIds(start + rows)).rejects.toThrow(/^line 20002: .*--quotes none/);
    }
  });

  test("a file's sample is longer than a pipe's, however the input is cut", async () => {
    const text = `n,note\n${'1,plain\n'.repeat(5000)}7,"say \\"hi\\""\n`;
    for (const size of [50, 65_536]) {
      expect(String((await stampRows(text, { size: text.length }, size)).bytes)).toContain('\n5001,7,"say');
      await expect(stampRows(text, {}, size)).rejects.toThrow(/^line 5002: .*--quotes backslash/);
    }
  });
});

test.each([
  ['a.txt', 'name,tags;flags\nann,a;b\nbob,c;d\n', ';'],
  ['a.csv', 'name,lat;lon,city\nann,1;2,Oslo\nbo,3;4,Rome\n', ','],
  ['a.csv', 'Last, first;n\nDoe, J;1\nRoe, K;2\n', ';'],
  ['a.txt', 'Last, first|n\nDoe, J|1\nRoe, K|2\n', '|'],
  ['a.txt', 'Last, first\tn\nDoe, J\t1\nRoe, K\t2\n', '\t'],
])('a tie between separators in %s is refused, and --separator settles it (%#)', async (name, text, separator) => {
  await expect(stampRows(text, { name })).rejects.toThrow(/^Both .* fit as the separator.*--separator/);
  const { bytes, messages } = await stampRows(text, { name, separator });
  expect([String(bytes).slice(0, 3), messages]).toEqual([`id${separator}`, []]);
});

test.each([
  ['a comma beats a bar in a .csv', '«id,»name,lat|lon\n«1,»ann,1|2\n«2,»bo,3|4\n', { name: 'a.csv' }],
  ['a tab wins in a .tsv', '«id\t»Last, first\tn\n«1\t»Doe, J\t1\n', { name: 'a.tsv' }],
  [
    'only bars fit the quotes',
    '«id|»"name"|"city, state"|"qty"\n«1|»"Ann"|"Reno, NV"|"3"\n«2|»"Bob"|"Waco, TX"|"4"\n',
    { name: 'a.csv' },
  ],
  ['only bars fit the quotes of one column', '«id|»name|"city, state"\n«1|»Ann|"Reno, NV"\n', { name: 'a.csv' }],
  ['only one gives the column', '«id;»Last, first;at\n«1;»Doe, J;1\n', { timeColumn: 'at' }],
])('there is no tie where %s', (_, pattern, options) => expectStamped(pattern, options));

test('a separator that the first row has and that fits no run of rows is asked about', async () => {
  const ragged = 'a;b;c\nx;y\nx;y;z\n';
  await expect(stampRows(ragged)).rejects.toThrow(/first row has ";".*--separator "," for one column/);
  await expect(stampRows(ragged, { separator: ';' })).rejects.toThrow(/^line 2: This row has 2 fields/);
  await expectStamped('«id,»a;b;c\n«1,»x;y\n«2,»x;y;z\n', { separator: ',' });
  await expectStamped('«id,»tags\n«1,»x;y\n«2,»x;y;z\n');
});

test('verify refuses a tie too, and a wrong --separator or --quotes is wrong usage', async () => {
  const cwd = folderWith({ 'a.txt': `n,id;id\n1,${a};${b}\n2,${a};${c}\n` });
  const refusal = { code: 1, stdout: '', stderr: expect.stringContaining('--separator') };
  expect(await runCli(['verify', 'a.txt', '--column', '2'], { cwd })).toMatchObject(refusal);
  await expect(readIds('', { separator: '||' })).rejects.toThrow(/--separator must be one ASCII character/);
  await expect(readIds('', { quotes: 'single' })).rejects.toThrow(/double, backslash, none/);
});

test('a header that is one name short is asked about, unless only one reading finds IDs', async () => {
  await expect(stampRows('n,who\n1,Al,5\n2,Bo,6\n')).rejects.toThrow(/^line 1: .*one name short.*--header-line 1/);
  await expect(readIds(`n,id\n1,${a},${b}\n2,${b},${c}\n`)).rejects.toThrow(/^line 1: .*one name short/);
  expect((await readIds(`who\tid\n1\tAl\t${a}\n2\tBo\t${b}\n`)).ids).toEqual([a, b]);
  await expectStamped('«id,»"who","n"\n"1",«1,»"Al",5\n');
});

test("R's row numbers are not taken for the IDs of its one column", async () => {
  const input = `id\n1\t${a}\n2\t1150118621198921729\n3\t1150118621198921729\n`;
  const { code, stdout } = await runCli(['verify', 'rows.tsv', '--json'], { cwd: folderWith({ 'rows.tsv': input }) });
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { count: 3, repeats: 1, unreadable: 0 }]);
});

test('a path that only some lines have is refused', async () => {
  const stamping = stampRows('{"d":{}}\n{"d":null}\n', { column: 'd.id' });
  await expect(stamping).rejects.toThrow(/^line 2: Only one of this line and line 1 .*--column/);
  await expectStamped('{«"d.id":"1",»"n":1}\n{«"d.id":"2",»"d":null}\n', { column: 'd.id' });
});

test('a row of only separators keeps the width, gets no ID, and is counted', async () => {
  const { bytes, messages } = await stampRows('name,at\na,1\nb,\n,\n\n,\nc,2\n');
  expect(String(bytes)).toBe('id,name,at\n1,a,1\n2,b,\n,,\n\n,,\n3,c,2\n');
  expect(messages).toEqual(['warning: 2 rows, the first on line 4, had only separators, and got no ID.']);
});

test('more rows in a chunk than one scan takes, and blank lines above the header, lose nothing', async () => {
  const { bytes } = await stampRows(`${'\n'.repeat(40_000)}n\n${'7\n'.repeat(40_000)}`);
  expect(String(bytes).trim().split('\n')).toEqual([
    'id,n',
    ...Array.from({ length: 40_000 }, (_, at) => `${at + 1},7`),
  ]);
});

describe('--fill', () => {
  test.each([
    ['blanks', `name,id\na,${a}\nb,«1»\n,\nc,‹""›«2»\r\nd,"${b}"\ne,«3»`],
    ['nulls', `ID\tn\n‹\\N›«1»\t1\n‹NULL›«2»\t2\n${a}\t3\n‹NA›«3»\t4\n`],
    ['no such column', '«id,»name,n\n«1,»a,5\n'],
    ['a value like its name', '«id,»name,language\n«1,»Ayu,id\n«2,»Bo,\n'],
    ['a title', 'Orders, October\n\nid,n\n«1»,5\n«2»,6\n'],
    ['a column by its number', `5,«1»\n6,${a}\n`, { column: '2', headerLine: 0 }],
    ['JSON Lines', `{"id":${a}}\n{"é":{"id":null}, "id" : ‹null›«"1"»}\n{"id":‹""›«"2"»}\n{«"id":"3",»"n":1}\n`],
    ['NaN from Python', '{"id": ‹NaN›«"1"», "n": NaN}\n'],
    ['a path', `{"d":{"id":"${a}"}}\n{"id":null,"d":{"id":‹null›«"1"»}}\n{"d":{«"id":"2"»}}\n`, { column: 'd.id' }],
  ])('with %s', (_, pattern, options = {}) => expectStamped(pattern, { fill: true, ...options }));

  test.each([
    ['name,id\na,1.05E+18\nb,\n', /line 2: --fill keeps .* spreadsheet/],
    ['{"id":null}\n{"id":"ann"}\n', /line 2: --fill keeps .*"ann"/],
  ])('refuses what is no ID in %j', async (text, message) => {
    await expect(stampRows(text, { fill: true })).rejects.toThrow(message);
  });

  test('refuses a row that ends before the column', async () => {
    const stamping = stampRows('a,b,\n1,2,\n3,4,\n5,6\n', { fill: true, column: '3' });
    await expect(stamping).rejects.toThrow(/^line 4: This row has 2 fields/);
  });
});

test('a table that starts with a JSON field is told of --separator', async () => {
  const text = `{"n": 1}\t${a}\n{"n": 2}\t${b}\n`;
  await expect(stampRows(text, { headerLine: 0 })).rejects.toThrow(/^line 1: .*add --separator/);
  expect((await readIds(text, { column: '2', separator: 'tab' })).ids).toEqual([a, b]);
});
