import { defineConfig } from 'vitest/config';

// The tests start many processes, and none leaves this machine. Parsing certificates would be most of each one's start.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Threads cannot load TypeScript on Node 20, so tests run the built output, untransformed.
    server: { deps: { external: [/\/dist\//] } },
    setupFiles: ['test/support/state-dir.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Many tests wait on real time, so two files at once fit even on two cores.
    maxWorkers: 2,
  },
});
