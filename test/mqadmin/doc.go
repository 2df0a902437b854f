// Package mqadmin runs Apache's mqadmin, 4.9 and 5, against the real binary, and
// asserts on what it prints. The tests need the build tag java.
package mqadmin
