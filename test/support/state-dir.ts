// Gives each test file, and the processes it starts, a lease directory of its own.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const dir = mkdtempSync(join(tmpdir(), 'flakepool-state-'));
process.env.FLAKEPOOL_STATE_DIR = dir;
// Without this, the directory would be refused in many containers and on a platform's CI runners.
process.env.FLAKEPOOL_STORE = 'host:';
afterAll(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
