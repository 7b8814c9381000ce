package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"

	"baton/broker"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
)

// Reasons that many rows share.
const (
	javaOnly    = "it concerns only the Java virtual machine and its threads"
	noJMX       = "Baton has no JMX; its console, HTTP API and metrics are at the address of --admin"
	ownPaging   = "Baton pages messages by itself, within the memory limit"
	ownAudit    = "Baton always recognises a message that is sent again after a failover"
	needsJava   = "it needs Java code, which Baton cannot run; remove it"
	noMulticast = "Baton has no multicast discovery; list the brokers in a static:(...) or failover:(...) URI"
)

// notInBrokerName is what ActiveMQ replaces in a broker's name, and so in the name of its directory.
var notInBrokerName = regexp.MustCompile(`[^a-zA-Z0-9._:-]`)

func (r *reader) broker(t *table.Table) {
	o := &r.config.Broker
	var hostName, mirrors bool
	virtualTopics := true
	table.Value(t, "brokerName", "text", &o.Name,
		func(name string) (string, error) {
			return notInBrokerName.ReplaceAllString(cmp.Or(name, o.Name), "_"), nil
		},
		func(name string) string { return name }, "The name in logs, bridges and the lease.")
	t.Text("brokerId", &o.ID, "The id in a network of brokers, the same on all nodes of a group. Without it, the store keeps one.")
	t.Bool("useLocalHostBrokerName", &hostName, "Takes the host's name as `brokerName`.")
	t.Path("dataDirectory dataDirectoryFile", &o.DataDirectory, "Holds a directory with the broker's name, for what is given no place of its own.")
	t.Path("tmpDataDirectory", &o.TempDirectory, "Where non-persistent messages spill; `tmp_storage` in the broker's directory unless set.")
	t.Path("schedulerDirectory schedulerDirectoryFile", &r.config.Store.SchedulerDirectory, "Where ActiveMQ kept its scheduled jobs; `scheduler` in the broker's directory unless set.")
	t.Bool("persistent", &o.Persistent, "`false` keeps everything in memory, with no lock and no slaves.")
	t.Bool("deleteAllMessagesOnStartup", &o.DeleteAllMessages, "Empties the store, but only in a first term that was won without waiting.")
	t.Range("storeOpenWireVersion", &r.storeVersion, 1, 12, "The form of messages in a JDBC store.")
	t.Bool("schedulerSupport", &o.Scheduler, "Honours the `AMQ_SCHEDULED_*` properties. Unlike ActiveMQ's, it is on unless turned off.")
	t.Int("maxSchedulerRepeatAllowed", &o.MaxRepeat, 0, "The highest `AMQ_SCHEDULED_REPEAT`.")
	t.Bool("advisorySupport", &o.Advisories, "Sends advisory messages, which bridges need too.")
	t.Bool("useVirtualTopics", &virtualTopics, "Copies `VirtualTopic.>` to the queues `Consumer.*.`, unless `destinationInterceptors` is given.")
	t.Bool("useMirroredQueues", &mirrors, "Adds a `mirroredQueue` with its defaults, unless `destinationInterceptors` is given.")
	t.Millis("schedulePeriodForDestinationPurge", &o.PurgePeriod, "How often idle destinations are removed; 0 is never.")
	t.Millis("offlineDurableSubscriberTimeout", &o.OfflineTimeout, "Removes a durable subscription that has had no subscriber for this long; 0 is never.")
	t.Millis("offlineDurableSubscriberTaskSchedule", &o.OfflinePeriod, "How often that is checked.")
	t.Bool("rejectDurableConsumers", &o.RejectDurableConsumers, "Refuses durable subscriptions.")
	t.Bool("allowTempAutoCreationOnSend", &o.AutoCreateTemporary, "Lets a send create a temporary destination.")
	t.Bool("populateJMSXUserID", &o.PopulateUserID, "Stamps each message with the name that its sender logged in under.")
	t.First(func() {
		if hostName {
			o.Name, _ = os.Hostname()
		}
		o.TempDirectory = cmp.Or(o.TempDirectory, r.inBrokerDirectory("tmp_storage"))
		if !virtualTopics || t.Given("destinationInterceptors") {
			o.VirtualTopics = nil
		}
		if mirrors && !t.Given("destinationInterceptors") {
			o.Mirror = &broker.Mirror{Prefix: mirrorPrefix}
		}
	})

	t.Child("sslContext", table.Define("sslContext springSslContext", "The keys for TLS. Stores may be JKS, PKCS12 or PEM.", r.sslContext))
	t.Child("destinationPolicy", table.Define("policyMap", "Settings by destination.", r.policyMap))
	t.Children("destinations", destinationElements(&o.Destinations)...)
	t.Children("destinationInterceptors", r.interceptors()...)
	t.Children("plugins", r.plugins()...)
	t.Child("jobSchedulerStore", r.jobSchedulerStore()...)
	t.Child("persistenceAdapter persistenceFactory", r.stores()...).Implicit()
	t.Child("systemUsage", table.Define("systemUsage", "Limits on what the broker holds.", r.systemUsage)).Implicit()
	t.Children("transportConnectors", table.Define("transportConnector", "A listener. A slave keeps it closed.", r.transportConnector))
	t.Children("networkConnectors", table.Define("networkConnector discoveryNetworkConnector", "A bridge to other brokers.", r.networkConnector),
		table.Refused("multicastNetworkConnector ldapNetworkConnector", noMulticast))
	t.Child("managementContext", table.Define("managementContext", "JMX, which Baton does not have.", managementContext))
	t.Children("shutdownHooks", table.Ignored("SpringContextHook", "there is no Spring context to close"))
	t.Child("ioExceptionHandler", table.Ignored("defaultIOExceptionHandler leaseLockerIOExceptionHandler jDBCIOExceptionHandler",
		"a failed write always ends the master's term, and the process competes for the lock again"))
	unusedByBroker(t)

	t.Then(func() {
		r.config.Store.SchedulerDirectory = cmp.Or(r.config.Store.SchedulerDirectory, r.inBrokerDirectory("scheduler"))
		r.checkDeclared(t)
		r.config.Store.SchedulerDeclared = o.Scheduler && t.Given("schedulerSupport")
		r.checkPolicies(t)
		r.checkSecurity(t)
		if len(r.config.Listeners) == 0 && r.findings.Errors() == 0 {
			t.Reportf(report.Warning, "no client can connect; add a <transportConnector> for OpenWire or STOMP")
		}
	})
}

func (r *reader) inBrokerDirectory(name string) string {
	return filepath.Join(r.config.Broker.DataDirectory, r.config.Broker.Name, name)
}

func unusedByBroker(t *table.Table) {
	t.Only(report.Notice, "useJmx", "false", noJMX)
	t.Ignore("populateUserNameInMBeans mbeanInvocationTimeout brokerObjectName", noJMX)
	t.Ignore("start startAsync networkConnectorStartAsync destroyApplicationContextOnStop destroyApplicationContextOnShutdown "+
		"useShutdownHook systemExitOnShutdown systemExitOnShutdownExitCode useLoggingForShutdownErrors dedicatedTaskRunner "+
		"virtualThreadTaskRunner taskRunnerFactory taskRunnerPriority persistenceTaskRunnerFactory persistenceThreadPriority "+
		"vmConnectorURI monitorConnectionSplits", javaOnly)
	t.Only(report.Warning, "restartAllowed", "true", "a master that loses its lock always becomes a slave, and never exits")
	t.Ignore("shutdownOnMasterFailure shutdownOnSlaveFailure waitForSlave waitForSlaveTimeout passiveSlave", "ActiveMQ has ignored it since 5.8")
	t.Ignore("enableStatistics", "statistics are always kept")
	t.Ignore("tempDataStore splitSystemUsageForProducersConsumers producerSystemUsagePortion consumerSystemUsagePortion "+
		"keepDurableSubsActive enableMessageExpirationOnActiveDurableSubs", ownPaging)
	t.Ignore("adjustUsageLimits schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold", "limits are fitted to the machine once, at the start")
	t.Ignore("maxPurgedDestinationsPerSweep cacheTempDestinations timeBeforePurgeTempDestinations", "destinations are removed as soon as they are due")
	t.Ignore("useAuthenticatedPrincipalForJMSXUserID", "JMSXUserID is always the name that the login proved")
	t.Only(report.Notice, "rollbackOnlyOnAsyncException", "true", "a transaction in which a send has failed never commits")
	t.Miss("maxUncommittedCount maxInflatedDataSize", "Baton has fixed limits of its own")
	t.Only(report.Warning, "anonymousProducerAdvisorySupport", "false", "a producer with no destination causes no advisory")
	t.Only(report.Error, "useVirtualDestSubs useVirtualDestSubsOnCreation", "false", "virtual destinations make no demand on a bridge; list them in staticallyIncludedDestinations")
	t.Only(report.Error, "useTempMirroredQueues", "false", "temporary queues are not mirrored; remove it")
	t.Refuse("transportConnectorURIs networkConnectorURIs", "write a <transportConnector> or <networkConnector> for each URI")
	t.Refuse("masterConnectorURI", "ActiveMQ dropped this kind of slave in 5.8; use <replicatedKahaDB>")
	t.Refuse("jmsBridgeConnectors proxyConnectors services messageAuthorizationPolicy destinationFactory regionBroker", needsJava)
}

func managementContext(t *table.Table) {
	t.Only(report.Warning, "createConnector", "false", noJMX)
	t.Ignore("*", noJMX)
}

func (r *reader) jobSchedulerStore() []table.Element {
	return []table.Element{
		table.Define("kahaDBJobScheduler jobSchedulerStoreImpl", "Where ActiveMQ kept its scheduled jobs.", func(t *table.Table) {
			t.Path("directory", &r.config.Store.SchedulerDirectory, "As `schedulerDirectory`.")
			t.Ignore("*", "scheduled jobs are kept in the message store")
		}),
		table.Ignored("inMemoryJobSchedulerStore", "scheduled jobs are kept in the message store"),
	}
}
