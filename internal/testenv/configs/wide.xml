<!-- single.xml with what the width benchmarks vary. The STOMP listener is plain unless bench.scheme says otherwise.
     Properties: openwire.port, stomp.port, activemq.data, bench.keys (a PKCS12 file) -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="wide" useJmx="${bench.jmx:false}"
          schedulerSupport="true" dataDirectory="${activemq.data}">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue="bench.priorities.>" prioritizedMessages="true"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <managementContext>
      <managementContext createConnector="false"/>
    </managementContext>
    <persistenceAdapter>
      <kahaDB directory="${activemq.data}/kahadb" journalDiskSyncStrategy="${bench.sync:always}"
              journalMaxFileLength="${bench.file:32mb}" cleanupInterval="${bench.cleanup:30000}"
              checkpointInterval="${bench.checkpoint:5000}"/>
    </persistenceAdapter>
    <sslContext>
      <sslContext keyStore="file:${bench.keys}" keyStorePassword="benchmark" keyStoreType="PKCS12"/>
    </sslContext>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:${openwire.port}"/>
      <transportConnector name="stomp" uri="${bench.scheme:stomp}://127.0.0.1:${stomp.port}"/>
    </transportConnectors>
  </broker>
</beans>
