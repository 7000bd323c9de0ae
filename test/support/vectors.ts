import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, it } from 'vitest'

const folder = process.env.ROOKERY_VECTORS ?? join(import.meta.dirname, '../../../shared/vectors')

/** A suite over one file of the reference's outputs. It is reported as skipped where they are absent. */
export function describeVectors(file, suite) {
  describe(`vectors in ${file}`, () => {
    if (existsSync(folder)) suite(JSON.parse(readFileSync(join(folder, file), 'utf8')))
    else it.skip('needs $ROOKERY_VECTORS')
  })
}
