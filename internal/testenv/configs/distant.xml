<!-- replicated.xml for nodes that reach each other through a proxy at replication.advertise. -->
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="${broker.name}" dataDirectory="${activemq.data}">
  <persistenceAdapter>
    <replicatedKahaDB directory="${activemq.data}/kahadb" bind="tcp://127.0.0.1:${replication.port}"
                      advertise="${replication.advertise}" securityToken="${replication.secret}">
      <locker>
        <zookeeper-locker zkAddress="${zk.address}" zkPath="/baton/replicated"/>
      </locker>
    </replicatedKahaDB>
  </persistenceAdapter>
  <transportConnectors>
    <transportConnector name="openwire" uri="tcp://127.0.0.1:${openwire.port}"/>
    <transportConnector name="stomp" uri="stomp://127.0.0.1:${stomp.port}"/>
  </transportConnectors>
</broker>
