package console

// route is a page, a change, or a form with both. A change that fails shows its form again.
type route struct {
	path     string
	show, do func(*visit) error
	// asks has the fields that a link to a form may fill in. Others could pass for present settings.
	asks []string
}

var routes = []route{
	{path: "/{$}", show: overview},
	{path: "/charts", show: liveCharts},
	{path: "/doctor", show: listFindings},
	{path: "/search", show: search},
	{path: "/cluster", show: showCluster},
	{path: "/cluster/free", show: previewFreeing, do: freeDisk, asks: []string{"before"}},

	{path: "/topics", show: listTopics},
	{path: "/new/topic", show: newTopicForm, do: createTopic},
	{path: "/topics/{topic}", show: showTopic},
	{path: "/topics/{topic}/settings", show: topicForm, do: changeTopic},
	{path: "/topics/{topic}/resize", show: resizeForm, do: resizeTopic},
	{path: "/topics/{topic}/send", show: sendForm, do: sendMessage},
	{path: "/topics/{topic}/delete", show: confirmTopicDeletion, do: deleteTopic},

	{path: "/groups", show: listGroups},
	{path: "/new/group", show: newGroupForm, do: createGroup},
	{path: "/groups/{group}", show: showGroup},
	{path: "/groups/{group}/settings", show: groupForm, do: changeGroup},
	{path: "/groups/{group}/pause", show: confirmPause, do: pauseGroup},
	{path: "/groups/{group}/resume", do: resumeGroup},
	{path: "/groups/{group}/reset", show: previewReset, do: resetOffsets, asks: []string{"topic", "to", "time", "queue"}},
	{path: "/groups/{group}/delete", show: confirmGroupDeletion, do: deleteGroup},

	{path: "/messages", show: browseMessages},
	{path: "/messages/export", show: exportMessages},
	{path: "/messages/{broker}/{position}", show: showMessage},
	{path: "/messages/{broker}/{position}/body", show: downloadBody},
	{path: "/messages/{broker}/{position}/again", show: redeliveryForm, do: redeliver, asks: []string{"group"}},

	{path: "/dead-letters", show: listDeadLetterGroups},
	{path: "/dead-letters/{group}", show: listDeadLetters},
	{path: "/dead-letters/{group}/export", show: exportDeadLetters},
	{path: "/dead-letters/{group}/replay", show: replayForm, do: replayDeadLetters},

	{path: "/timers", show: listTimers},
	{path: "/timers/{broker}/{position}/recall", show: recall.confirm, do: recall.do},
	{path: "/transactions", show: listTransactions},
	{path: "/transactions/{broker}/{position}/commit", show: commit.confirm, do: commit.do},
	{path: "/transactions/{broker}/{position}/rollback", show: rollBack.confirm, do: rollBack.do},

	{path: "/accounts", show: listAccounts},
	{path: "/new/account", show: newAccountForm, do: createAccount},
	{path: "/sync-accounts", do: syncAccounts},
	{path: "/accounts/{account}", show: showAccount, do: changeAccount},
	{path: "/accounts/{account}/rotate", show: rotationForm, do: rotateKey},
	{path: "/accounts/{account}/enable", do: enableAccount},
	{path: "/accounts/{account}/disable", show: confirmDisabling, do: disableAccount, asks: []string{"key"}},
	{path: "/accounts/{account}/delete", show: confirmAccountDeletion, do: deleteAccount, asks: []string{"key"}},
	{path: "/audit", show: showAudit},

	{path: "/jobs", show: showJobs},
	{path: "/jobs/{id}/end", do: endJob},
}

// openRoutes need no account.
var openRoutes = []route{
	{path: "/sign-in", show: signInForm, do: signIn, asks: []string{"back"}},
	{path: "/sign-out", do: signOut},
	{path: "/preferences", do: setPreferences},
	{path: "/", show: noSuchPage},
}
