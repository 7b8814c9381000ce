<!-- What `artemis create` writes, with the advice of Artemis's tuning guide that keeps durability: the
     native journal, a buffer timeout near one sync, no security, and a large window for STOMP consumers. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>bench</name>
    <persistence-enabled>true</persistence-enabled>
    <security-enabled>false</security-enabled>
    <jmx-management-enabled>false</jmx-management-enabled>
    <journal-type>ASYNCIO</journal-type>
    <journal-datasync>true</journal-datasync>
    <journal-min-files>2</journal-min-files>
    <journal-pool-files>10</journal-pool-files>
    <journal-device-block-size>4096</journal-device-block-size>
    <journal-file-size>10M</journal-file-size>
    <journal-buffer-timeout>100000</journal-buffer-timeout>
    <journal-max-io>4096</journal-max-io>
    <page-sync-timeout>100000</page-sync-timeout>
    <max-disk-usage>100</max-disk-usage>
    <acceptors>
      <acceptor name="openwire">tcp://127.0.0.1:${openwire.port}?protocols=OPENWIRE;supportAdvisory=false;suppressInternalManagementObjects=true;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576</acceptor>
      <acceptor name="stomp">tcp://127.0.0.1:${stomp.port}?protocols=STOMP;anycastPrefix=/queue/;multicastPrefix=/topic/;stompConsumerWindowSize=1048576;connectionTtl=600000;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576</acceptor>
    </acceptors>
    <address-settings>
      <address-setting match="#">
        <address-full-policy>PAGE</address-full-policy>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
      </address-setting>
    </address-settings>
  </core>
</configuration>
