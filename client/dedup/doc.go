// Package dedup keeps a consumer from handling a message twice.
//
// A [Guard] claims a message in a [Store], runs the handler, and confirms the claim.
// A message that is confirmed is skipped from then on. A claim is a lease that lasts
// only while its holder renews it, so after a crash the message is handled again and
// never lost.
//
// A crash between the handler's last effect and the confirmation repeats that one
// message. Only a record in the same transaction as the effect closes that gap: see
// package mysqlstore.
//
// [Memory] serves one process. Packages redisstore and mysqlstore serve a whole group.
package dedup
