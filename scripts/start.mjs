// `npm start` runs the demo, and `npm start -- ARGS` runs the command line where the user typed it.
if (process.argv.length === 2) process.argv.push('demo')
process.chdir(process.env.INIT_CWD ?? '.')
await import('../dist/cli/main.js')
