// Package watch tells which paths may have changed, where the system can say.
package watch
