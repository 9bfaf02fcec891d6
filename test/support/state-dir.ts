// Gives each test file, and the processes it starts, a lease directory of its own.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const dir = mkdtempSync(join(tmpdir(), 'flakepool-state-'));
process.env.FLAKEPOOL_STATE_DIR = dir;
afterAll(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
