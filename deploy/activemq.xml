<!-- A durable broker on loopback. Nodes that share the kahaDB directory form a master-slave group.
     Before you open a listener to the network, add logins: see docs/security.md. -->
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="baton" dataDirectory="${activemq.data}">
  <persistenceAdapter>
    <kahaDB directory="${activemq.data}/kahadb"/>
  </persistenceAdapter>
  <transportConnectors>
    <transportConnector name="openwire" uri="tcp://127.0.0.1:${openwire.port:61616}"/>
    <transportConnector name="stomp" uri="stomp://127.0.0.1:${stomp.port:61613}"/>
  </transportConnectors>
</broker>
