// Package bench measures a release build of agentrun, with the sandbox and
// checkpoints on, against a model on loopback. docs/performance.md has the
// command and the figures. Its one test looks for leaks.
//
// It reads /proc, so it runs on Linux only.
package bench
