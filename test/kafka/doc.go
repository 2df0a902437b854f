// Package kafka tests the apogee binary with unmodified Kafka clients, on their
// default settings unless a test is about a setting.
//
//	go test -count=1 ./kafka                             # franz-go and sarama
//	go test -count=1 -tags java,scripts ./kafka          # also Java, Spring, Kafka's tools and kcat
//	go test -count=1 -tags java,scripts ./kafka -apache  # the same against Apache Kafka
//
// The last shows that the tests expect what Kafka does. It leaves out those
// that are about Apogee alone.
//
// All Java clients share one JVM, a driver as in package clients.
package kafka
