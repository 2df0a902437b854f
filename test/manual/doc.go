// Package manual checks that the links between the pages of the manual lead somewhere.
package manual
