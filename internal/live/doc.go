// Package live tries agentrun against a real inference server and a real model.
// Its tests need the build tag "live": see docs/live-test.md.
package live
