<!-- What `baton start` runs when it is given no file: a durable broker on loopback. -->
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="${broker.name:localhost}" dataDirectory="${activemq.data}">
  <persistenceAdapter>
    <kahaDB directory="${activemq.data}/kahadb"/>
  </persistenceAdapter>
  <transportConnectors>
    <transportConnector name="openwire" uri="tcp://127.0.0.1:${openwire.port:61616}"/>
    <transportConnector name="stomp" uri="stomp://127.0.0.1:${stomp.port:61613}"/>
  </transportConnectors>
</broker>
