import { availableParallelism, devNull } from 'node:os'
import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: { name: 'quick', include: ['test/**/*.test.ts'], exclude: ['**/*.slow.test.ts'] },
      },
      { extends: true, test: { name: 'slow', include: ['test/**/*.slow.test.ts'] } },
    ],
    // These only end a test that hangs. Tests wait on conditions, and none measures time.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000, interval: 25 } },
    // A test starts several processes of its own.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    // So no test can reach the public mesh.
    env: { ROOKERY_BOOTSTRAP: devNull },
    server: { deps: { external: [/\/dist\//] } },
  },
})
