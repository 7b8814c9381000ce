<!-- Both brokers run this. Each user's password is its name. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" persistent="false" schedulerSupport="true"
          populateJMSXUserID="true" dataDirectory="${activemq.data}">
    <destinationInterceptors>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <virtualTopic name="VirtualTopic.>"/>
          <compositeQueue name="open.toSecret"><forwardTo><queue physicalName="secret.forwarded"/></forwardTo></compositeQueue>
          <compositeQueue name="open.toOpen"><forwardTo><queue physicalName="open.forwarded"/></forwardTo></compositeQueue>
          <compositeQueue name="open.both"><forwardTo><queue physicalName="open.first"/></forwardTo></compositeQueue>
          <compositeQueue name="*.both"><forwardTo><queue physicalName="open.second"/></forwardTo></compositeQueue>
        </virtualDestinations>
      </virtualDestinationInterceptor>
    </destinationInterceptors>
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <!-- Both brokers must choose the first of these for open.advised. -->
          <policyEntry queue="*.advised" advisoryForDelivery="true"/>
          <policyEntry queue="open.>"/>
          <policyEntry queue="Consumer.user.VirtualTopic.advised" advisoryForDelivery="true"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <destinations>
      <queue physicalName="fixed.declared"/>
      <queue physicalName="inbox"/>
      <queue physicalName="Consumer.user.VirtualTopic.advised"/>
      <queue physicalName="secret.forwarded"/>
    </destinations>
    <plugins>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousGroup="guests">
        <users>
          <authenticationUser username="admin" password="admin" groups="admins,users"/>
          <authenticationUser username="user" password="user" groups="users"/>
        </users>
      </simpleAuthenticationPlugin>
      <statisticsBrokerPlugin/>
      <authorizationPlugin>
        <map>
          <authorizationMap>
            <authorizationEntries>
              <authorizationEntry queue=">" read="admins" write="admins" admin="admins"/>
              <authorizationEntry topic=">" read="admins" write="admins" admin="admins"/>
              <authorizationEntry queue="open.>" read="users" write="users" admin="users"/>
              <authorizationEntry topic="open.>" read="users" write="users" admin="users"/>
              <authorizationEntry queue="open.public" read="guests" write="guests"/>
              <authorizationEntry queue="fixed.*" read="users" write="users"/>
              <authorizationEntry queue="inbox" write="*"/>
              <authorizationEntry queue="mixed.mine" read="users" write="users" admin="users"/>
              <authorizationEntry topic="mixed.mine" read="users" write="users" admin="users"/>
              <authorizationEntry topic="shallow.*" read="users" admin="users"/>
              <authorizationEntry queue="Consumer.user.>" read="users" admin="users"/>
              <authorizationEntry topic="VirtualTopic.open" read="users" write="users" admin="users"/>
              <authorizationEntry topic="VirtualTopic.shallow.*" read="users"/>
              <authorizationEntry topic="ActiveMQ.Scheduler.Management" write="users" admin="users"/>
              <authorizationEntry topic="ActiveMQ.Advisory.>" read="users" write="users,guests" admin="users,guests"/>
            </authorizationEntries>
            <tempDestinationAuthorizationEntry>
              <tempDestinationAuthorizationEntry read="users" write="users" admin="users"/>
            </tempDestinationAuthorizationEntry>
          </authorizationMap>
        </map>
      </authorizationPlugin>
    </plugins>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:${openwire.port}"/>
      <transportConnector name="stomp" uri="stomp://127.0.0.1:${stomp.port}"/>
    </transportConnectors>
  </broker>
</beans>
