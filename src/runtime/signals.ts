const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Resolves at the first of `others`, or when the process is told to stop. A second signal ends it outright. */
export async function untilStopped(...others: Promise<unknown>[]): Promise<void> {
  let onSignal = (): void => {}
  const signalled = new Promise<void>((resolve) => {
    onSignal = resolve
  })
  for (const signal of SIGNALS) process.on(signal, onSignal)
  await Promise.race([signalled, ...others])
  for (const signal of SIGNALS) process.off(signal, onSignal)
}
