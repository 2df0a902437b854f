// Package pop runs stock Java applications against the broker: a classic consumer
// that receives message by message, and a Spring Boot one. Its tests have the tag java.
package pop
