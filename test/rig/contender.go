//go:build linux

package rig

import (
	"context"
	"errors"
	"log"
)

// Contender is a system that takes turns with others, and is frozen between them.
type Contender struct {
	System
	Current *Instance // Nil until it is prepared.
}

// Stop ends what runs, and deletes its data.
func (c *Contender) Stop() {
	if c.Current != nil {
		c.Current.Stop()
		c.Current = nil
	}
}

// Prepare leaves c frozen. It starts and warms a JVM once. Any other system starts
// afresh each time, since with its defaults it would keep more data than the disk is given.
func (r *Rig) Prepare(ctx context.Context, c *Contender, warm func(*Instance) error) (err error) {
	if c.IsJVM && c.Current != nil {
		return nil
	}
	c.Stop()
	if c.Current, err = r.Start(ctx, c.System); err != nil {
		return err
	}
	defer c.Current.Freeze()
	if !c.IsJVM {
		return nil
	}
	// It borrows the load's core. On one busy core its compiler is still at
	// work after a minute, and it would look slower than it is.
	log.Printf("warming %s", c.Name)
	if err := c.Current.pin(ctx, r.brokerCore, r.loadCore); err != nil {
		return err
	}
	return errors.Join(warm(c.Current), c.Current.pin(ctx, r.brokerCore))
}
