// Package install runs the broker as the files in deploy/ and the Dockerfile would, with
// Linux's namespaces in place of a container engine. That is the tag "containers".
// The tag "release", which .ci/release uses, adds the artifacts in dist/.
package install
