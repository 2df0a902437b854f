package console

import "github.com/apogeemq/apogee/internal/trace"

// tone is the class that colours a state.
type tone string

const (
	good    tone = "good"
	pending tone = "pending"
	bad     tone = "bad"
	plain   tone = "plain"
)

// verdict names a state and explains it.
type verdict struct {
	Tone          tone
	Name, Meaning phrase
}

var statuses = map[trace.Status]verdict{
	trace.Queued:      {good, say("Stored"), say("It is in its queue, for any group to read.")},
	trace.Timed:       {pending, say("Waiting for its time"), say("No group gets it before it is due.")},
	trace.Uncommitted: {pending, say("Not committed yet"), say("Its producer has yet to say how the transaction ended.")},
	trace.Unresolved:  {bad, say("Unresolved"), say("No producer has said how the transaction ended, and none is asked any more.")},
	trace.RolledBack:  {plain, say("Rolled back"), say("Its transaction was rolled back, so no group gets it.")},
	trace.Recalled:    {plain, say("Recalled"), say("It was withdrawn before it was due, so no group gets it.")},
	trace.Duplicate:   {plain, say("Duplicate"), say("It repeats an earlier message, which was stored in its place.")},
	trace.Refused:     {bad, say("Refused"), say("The broker answered its send with an error.")},
	trace.Missing:     {bad, say("Not on the broker"), say("Only a client's own trace tells of it.")},
	trace.Withdrawn:   {plain, say("Withdrawn"), say("It is no longer held and was never queued. The history does not say why.")},
	trace.Expired:     {plain, say("Expired"), say("Retention has deleted it.")},
	trace.Deleted:     {plain, say("Deleted"), say("It was deleted with its topic.")},
}

var outcomes = map[trace.Outcome]verdict{
	trace.Acknowledged:  {good, say("Acknowledged"), say("A consumer has confirmed this very message.")},
	trace.CommittedPast: {good, say("Committed past"), say("It was delivered, and the group has committed a later offset.")},
	trace.Delivered:     {pending, say("Delivered"), say("A member has it, and has not finished it or does not tell.")},
	trace.Retrying:      {pending, say("Retrying"), say("A consumer has failed it, and it will be delivered again.")},
	trace.DeadLettered:  {bad, say("Dead letter"), say("The group has given it up.")},
	trace.Waiting:       {pending, say("Waiting"), say("The group has not come to it yet.")},
	trace.Filtered:      {plain, say("Filtered out"), say("The group's filter does not want it.")},
	trace.Skipped:       {bad, say("Skipped"), say("A reset of the group's offsets has passed over it.")},
	trace.BeforeStart:   {plain, say("Before the start"), say("The group began to read after it.")},
	trace.ExpiredUnread: {bad, say("Expired unread"), say("Retention deleted it before the group came to it.")},
	trace.Unrecorded:    {plain, say("Not on record"), say("No delivery is on record. The group is past it, or the broker cannot tell what it has read.")},
	trace.Reported:      {plain, say("Reported by clients"), say("Only its clients' own traces tell of this group.")},
}

type event struct {
	Tone tone
	Name phrase
}

var events = map[trace.Kind]event{
	trace.StepSent:       {plain, say("Sent")},
	trace.StepStored:     {good, say("Stored")},
	trace.StepTimed:      {pending, say("Held for its time")},
	trace.StepReleased:   {good, say("Released to its queue")},
	trace.StepRecalled:   {bad, say("Recalled")},
	trace.StepPrepared:   {pending, say("Held for its transaction")},
	trace.StepChecked:    {pending, say("Its producer was asked")},
	trace.StepUnresolved: {bad, say("Unresolved")},
	trace.StepCommitted:  {good, say("Committed")},
	trace.StepRolledBack: {bad, say("Rolled back")},
	trace.StepResent:     {plain, say("Sent again, and stored once")},
	trace.StepDuplicate:  {plain, say("Dropped as a duplicate")},
	trace.StepRefused:    {bad, say("Refused")},
	trace.StepExpired:    {plain, say("Expired")},

	trace.StepDelivered:    {good, say("Delivered")},
	trace.StepReceived:     {good, say("Received")},
	trace.StepExtended:     {plain, say("Invisible time changed")},
	trace.StepAcknowledged: {good, say("Acknowledged")},
	trace.StepFiltered:     {plain, say("Filtered out")},
	trace.StepPassed:       {plain, say("Committed past")},
	trace.StepStarted:      {plain, say("The group started after it")},
	trace.StepSkipped:      {bad, say("Skipped by a reset")},
	trace.StepRewound:      {plain, say("Brought back by a reset")},
	trace.StepRetried:      {pending, say("Failed, and held for a retry")},
	trace.StepDiverted:     {plain, say("Copied for another member")},
	trace.StepDeadLettered: {bad, say("Given up as a dead letter")},
	trace.StepReplayed:     {plain, say("Replayed")},
	trace.StepRedelivered:  {plain, say("Queued again by hand")},

	trace.StepClientSent:     {plain, say("The client reports its send")},
	trace.StepClientEnded:    {plain, say("The client reports the transaction's end")},
	trace.StepClientRecalled: {plain, say("The client reports a recall")},
	trace.StepClientBegan:    {plain, say("The client began to handle it")},
	trace.StepClientFinished: {plain, say("The client finished with it")},
}
