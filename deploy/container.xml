<!-- The config of the container image. It listens on every address, so it does not start without
     the variables BATON_USER and BATON_PASSWORD. -->
<broker xmlns="http://activemq.apache.org/schema/core" brokerName="baton" dataDirectory="${activemq.data}">
  <persistenceAdapter>
    <kahaDB directory="${activemq.data}/kahadb"/>
  </persistenceAdapter>
  <plugins>
    <simpleAuthenticationPlugin>
      <users>
        <authenticationUser username="${BATON_USER}" password="${BATON_PASSWORD}" groups="admins"/>
      </users>
    </simpleAuthenticationPlugin>
  </plugins>
  <transportConnectors>
    <transportConnector name="openwire" uri="tcp://0.0.0.0:61616"/>
    <transportConnector name="stomp" uri="stomp://0.0.0.0:61613"/>
  </transportConnectors>
</broker>
