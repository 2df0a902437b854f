// Package formats keeps data directories that releases have written, and checks that
// today's code reads them.
package formats
