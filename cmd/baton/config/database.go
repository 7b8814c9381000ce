package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	jdbclock "baton/lock/jdbc"
	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/persistence/jdbc"
)

const onlyPostgres = "it needs another database, and Baton speaks only to PostgreSQL; use that, or <kahaDB>"

func (r *reader) jdbcStore(t *table.Table) {
	o, locks := jdbc.DefaultOptions(), jdbclock.DefaultOptions()
	var lockSource postgres.DataSource
	t.Bool("createTablesOnStartup", &o.CreateTables, "Creates ActiveMQ's tables if they are missing.")
	t.Child("dataSource", dataSources(&o.DataSource)...)
	t.Child("lockDataSource", dataSources(&lockSource)...)
	t.Child("statements", statements(&tableNames{prefix: &o.TablePrefix, messages: &o.MessageTable, acks: &o.AckTable, lock: &locks.LockTable})).Then(func() {
		locks.DataSource, locks.TablePrefix, locks.CreateTables = o.DataSource, o.TablePrefix, o.CreateTables
		if usable(lockSource) {
			locks.DataSource = lockSource
		}
	})
	l := r.describeLocking(t, &locking{database: &locks})
	t.Child("adapter", table.Ignored("postgresql-jdbc-adapter defaultJDBCAdapter bytesJDBCAdapter", "Baton has its own statements for PostgreSQL"),
		table.Refused("*Adapter", onlyPostgres))
	t.Ignore("dataDirectory dataDirectoryFile directory brokerName", "it is for the embedded Derby database")
	t.Ignore("cleanupPeriod maxRows transactionIsolation changeAutoCommitAllowed networkTimeout queryTimeout", "Baton has its own statements for PostgreSQL")
	t.Ignore("enableAudit auditRecoveryDepth maxAuditDepth maxProducersToAudit", ownAudit)
	t.Only(report.Error, "useExternalMessageReferences", "false", "messages are kept in the database; remove it")
	t.Then(func() {
		if t.Given("dataSource") && !usable(o.DataSource) && r.findings.Errors() > 0 {
			return
		}
		r.install(t, l, func() (adapter persistence.Adapter, err error) {
			if !usable(o.DataSource) {
				return nil, errors.New("with no dataSource it uses Derby: " + onlyPostgres)
			}
			if l.locker == nil {
				if l.locker, err = jdbclock.NewRowLock(l.databaseOptions()); err != nil {
					return nil, err
				}
			}
			o.OpenWireVersion, o.Logger = r.storeVersion, r.log
			r.config.Store.JDBC, r.config.Store.Locker = &o, l.locker
			return jdbc.New(o, l.locker)
		})
	})
}

type tableNames struct{ prefix, messages, acks, lock *string }

func statements(names *tableNames) table.Element {
	return table.Define("statements", "The names of the tables.", func(t *table.Table) {
		t.Text("tablePrefix", names.prefix, "Goes before each name.")
		t.Text("messageTableName", names.messages, "The messages.")
		t.Text("durableSubAcksTableName", names.acks, "The durable subscriptions.")
		t.Text("lockTableName", names.lock, "The lock.")
		t.Ignore("*DataType useLockCreateWhereClause", "tables that exist are used as they are, and new ones get PostgreSQL's types")
		t.Refuse("*Statement *Statements *Statment *StatementWithPriority", "Baton has its own statements for PostgreSQL; remove it") //nolint:misspell // ActiveMQ's spelling
	})
}

// dataSources returns the beans that can name a database. Their target stays empty unless it is usable.
func dataSources(target *postgres.DataSource) []table.Element {
	return []table.Element{
		table.Define("DataSource org.postgresql.*DataSource *.BasicDataSource *.HikariDataSource *.BoneCPDataSource *.ComboPooledDataSource "+
			"*.DriverManagerDataSource org.apache.tomcat.jdbc.pool.DataSource", "A `<bean>` that names a PostgreSQL database.",
			func(t *table.Table) {
				dataSource(t, target, func() bool { return t.Given("constructor-arg") })
				t.Child("constructor-arg", table.Define("HikariConfig *.HikariConfig", "The settings of a `HikariDataSource`, in a bean of their own.",
					func(t *table.Table) { dataSource(t, target, func() bool { return false }) }))
			}),
		table.Refused("*.derby.* *.mysql.* *.mariadb.* oracle.* *.sqlserver.* *.h2.* *.hsqldb.* *.db2.*", onlyPostgres),
	}
}

// dataSource describes a bean that names a database, unless elsewhere says that another one does so for it.
func dataSource(t *table.Table, target *postgres.DataSource, elsewhere func() bool) {
	source := postgres.DataSource{Properties: map[string]string{}}
	host, port, database := "localhost", 0, ""
	var properties string
	t.Text("url jdbcUrl", &source.URL, "`jdbc:postgresql://host:port/database`, with the driver's options.").Secret()
	t.Text("serverName serverNames", &host, "The host, if there is no `url`.").NoDefault()
	t.Range("portNumber portNumbers", &port, 0, 65535, "Its port; 0 is 5432.").NoDefault()
	t.Text("databaseName", &database, "Its database.")
	t.Text("username user", &source.User, "The login.")
	t.Text("password", &source.Password, "Its password.").Secret()
	t.Text("connectionProperties dataSourceProperties", &properties, "Options of the driver: `name=value;name=value`.").Secret()
	driverOptions := map[string]*string{}
	for _, name := range []string{"ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "currentSchema", "targetServerType", "ApplicationName"} {
		driverOptions[name] = new(string)
		t.Text(name, driverOptions[name], "As the driver's option.")
	}
	t.Ignore("driverClassName driverClass", "the URL says which database it is")
	t.Ignore("max* min* initial* test* *timeout* *validation* *pool* *evict* *abandon* *idle* *acquire* partitionCount statementsCacheSize "+
		"dataSourceName *autoCommit* defaultTransactionIsolation lifo cacheState leakDetectionThreshold connectionTestQuery registerMbeans jmx* tcpKeepAlive",
		"Baton keeps its own few connections")
	t.Then(func() {
		if elsewhere() {
			if t.Given("url") || t.Given("username") || t.Given("password") {
				t.Errorf("give the address and login in the HikariConfig alone")
			}
			return
		}
		for name, value := range driverOptions {
			if *value != "" {
				source.Properties[name] = *value
			}
		}
		for _, property := range strings.FieldsFunc(properties, func(c rune) bool { return c == ';' || c == ',' }) {
			name, value, _ := strings.Cut(property, "=")
			source.Properties[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
		if source.URL == "" && t.Sound() && t.Require("databaseName") {
			source.URL = "jdbc:postgresql://" + net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, 5432))) + "/" + url.PathEscape(database)
		}
		if _, err := source.Config(); source.URL == "" || !t.Check(err) || !t.Sound() {
			return
		}
		for _, name := range source.Ignored() {
			t.Reportf(report.Notice, "the driver's option %s has no effect: it concerns only the Java driver", name)
		}
		*target = source
	})
}
