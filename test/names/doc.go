// Package names tests several masters and separate name servers as real processes,
// with stock clients and, under the build tag java, with Apache RocketMQ.
package names
