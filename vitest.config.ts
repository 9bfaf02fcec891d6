import { defineConfig } from 'vitest/config';

// The tests start many processes, and none leaves this machine. Parsing certificates would be most of each one's start.
delete process.env.NODE_EXTRA_CA_CERTS;

/** These need a server, a browser or another program, or take long. The rest need nothing but Node. */
const slow = 'test/**/*.slow.test.ts';

const common = {
  // Threads cannot load TypeScript on Node 20, so tests run the built output, untransformed.
  server: { deps: { external: [/\/dist\//] } },
  setupFiles: ['test/support/state-dir.ts'],
  testTimeout: 60_000,
  hookTimeout: 60_000,
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...common, name: 'quick', include: ['test/**/*.test.ts'], exclude: [slow] } },
      { test: { ...common, name: 'slow', include: [slow] } },
    ],
    globalSetup: ['test/support/build.ts'],
    forceRerunTriggers: ['**/src/**', '**/build.config.js'],
    // Many tests wait on real time, so two files at once fit even on two cores. The quick ones fit three.
    maxWorkers: 2,
  },
});
