// Preloaded into a process, it shows the surroundings in SURROUNDINGS in place of this machine's:
// { marks: [paths that exist], mounts: 'text of mountinfo', program: "PID 1's, unless hidden", command: "PID 1's" }.
const fs = require('node:fs');

const { marks = [], mounts = '', program, command = '/sbin/init' } = JSON.parse(process.env.SURROUNDINGS);
const { existsSync, readFileSync, readlinkSync } = fs;
const texts = { '/proc/self/mountinfo': mounts, '/proc/1/cmdline': `${command}\0` };
fs.existsSync = (path) =>
  /^\/(\.dockerenv|run\/\.containerenv)$/.test(path) ? marks.includes(path) : existsSync(path);
fs.readFileSync = (path, ...rest) => texts[path] ?? readFileSync(path, ...rest);
fs.readlinkSync = (path, ...rest) =>
  path === '/proc/1/exe' ? (program ?? readlinkSync('')) : readlinkSync(path, ...rest);
