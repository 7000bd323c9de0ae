import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import type { Command } from 'commander'
import type { FileProgress } from '../../features/transfer/files/reports.js'
import { withSpool } from '../../features/transfer/spool.js'
import { progressView, sizeView } from '../../prose/sizes.js'
import { counted } from '../../prose/text.js'
import { byteSize, repeated } from '../arguments.js'
import { fileView, sharesView } from '../file-view.js'
import { names } from '../names.js'
import type { Shell } from '../shell.js'
import type { Text } from '../terminal.js'

interface GetFlags {
  from: string
  out: string
  overwrite?: boolean
  maxBytes?: number
}

export function addFileCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const onProgress = (progress: FileProgress): void => output.progress(progressView(progress))
  const file = program.command('file').description('hand files of any size to chosen agents')

  file
    .command('share <path>')
    .description('let an agent get a file by its digest')
    .requiredOption('--to <agent>', 'who may get it; repeatable', repeated)
    .option('--copy', 'serve a copy, so that the file may change or go')
    .action((path: string, { to, copy }: { to: string[]; copy?: boolean }) =>
      shell.withNode(async ({ files, home, identity }) => {
        const shared = await withSpool(home, async (spool) =>
          path === '-'
            ? files.share(await spool(process.stdin), { to, copy: true, onProgress })
            : files.share(path, { to, copy, onProgress }),
        )
        const command = `rookery file get ${shared.digest} --from ${names.of(identity.did) ?? identity.did} --out PATH`
        await output.show(shared, () => fileView(shared, ['to get it', command]))
      }),
    )

  file
    .command('get <digest>')
    .description('get a file that was shared with this agent; run it again to resume')
    .requiredOption('--from <agent>', 'who shared it')
    .requiredOption('--out <path>', 'where to put it, once it is verified')
    .option('--overwrite', 'replace another file that is there')
    .option('--max-bytes <size>', 'refuse a larger file, as in 500MB', byteSize)
    .action((digest: string, flags: GetFlags) =>
      shell.withNode(async ({ files, home }) => {
        if (flags.out === '-') {
          return withSpool(home, async (spool) => {
            const out = await spool(new Uint8Array())
            await files.get(digest, { ...flags, out, overwrite: true })
            await pipeline(createReadStream(out), process.stdout, { end: false }).catch((error) => {
              if (!output.closed.aborted) throw error
            })
          })
        }
        const got = await files.get(digest, { ...flags, onProgress })
        const kept = got.size - got.transferred
        const more: [string, Text][] = kept > 0 ? [['resumed', `${sizeView(kept)} was already here`]] : []
        await output.show(got, () => fileView(got, ...more))
      }),
    )

  file
    .command('list')
    .description('list what this agent shares, and with whom')
    .action(() => shell.list('files.list', {}, sharesView))

  file
    .command('unshare <digest> [agent]')
    .description('withdraw a file from one agent, or from all')
    .action((digest: string, agent: string | undefined) =>
      shell.list('files.unshare', { digest, agent }, (shares) => [
        `Withdrew ${counted(shares.length, 'share')} of ${shares[0]?.digest}.`,
      ]),
    )
}
