// Package group holds the simulation of a replicated broker group: real servers on
// fake disks, a fake network and fake time, harmed at random and in set scenes.
package group
