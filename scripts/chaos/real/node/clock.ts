/** Makes the time of day wrong by whatever `errorMs` gives. Timers run true, as when a real clock is set. */
export function skewClock(errorMs: () => number): void {
  const trueNow = Date.now
  Date.now = (): number => trueNow() + errorMs()
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, newTarget): object =>
      Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
  })
}
